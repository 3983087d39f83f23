"""Users' own recordings, labels and stems, as sets of clips."""
