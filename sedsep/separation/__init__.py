"""Separator networks, tasks and losses."""
