"""Model files, and running them on recordings of any length."""
