"""Downloading files, and checking and unpacking archives."""
