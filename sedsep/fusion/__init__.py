"""Early, middle and late integration of separated sources."""
