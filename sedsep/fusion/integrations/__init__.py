"""A module for each integration. Its file name is its name, and it defines `RULES`."""
