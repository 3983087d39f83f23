"""Sound event detection and separation."""
