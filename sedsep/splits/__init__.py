"""Dividing users' audio into train, validation and test, with no sound in two of them."""

SPLITS = ("train", "validation", "test")
"""In order of how much a model takes from each: its weights, its thresholds, nothing."""
