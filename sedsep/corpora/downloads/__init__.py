"""Downloading and unpacking a corpus's archives."""
