"""What each corpus looks like on disk, and the data directories made from it."""
