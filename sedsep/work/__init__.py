"""Pieces of work that each fill one folder, named by all that went into it."""
