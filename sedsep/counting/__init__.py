"""Counting detections by recording, folder or clock time."""
