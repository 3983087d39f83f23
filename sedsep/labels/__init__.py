"""Events and their file formats."""
