"""Detection and separation scores."""
