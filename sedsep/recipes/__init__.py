"""A recipe's options and configuration, and the work that they call for."""
