"""Detector networks and their mean-teacher training."""
