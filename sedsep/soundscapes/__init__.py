"""Scenes drawn from a soundbank, and their rendering."""
