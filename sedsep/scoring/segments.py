"""Segment F1: activity compared on a coarse grid. The work grows with events, not with seconds."""

from dataclasses import replace

import numpy as np

from sedsep.scoring.counts import Counts
from sedsep.scoring.events import Events, keyed


def segment_counts(truth: Events, found: Events, shape: tuple[int, int], seconds: float) -> Counts:
    truth, found = _on_grid(truth, seconds), _on_grid(found, seconds)
    true, detected = truth.per_clip(shape, truth.length), found.per_clip(shape, found.length)
    cells = [events.clip * shape[1] + events.label for events in (truth, found)]
    hits = _shared(truth, found, cells, true.size).reshape(shape)
    # A segment's errors are the larger of its true and detected class counts, minus its hits.
    larger = (true + detected).sum(1) - _shared(truth, found, [truth.clip, found.clip], shape[0])
    return Counts(true, detected, hits, larger - hits.sum(1))


def _on_grid(events: Events, seconds: float) -> Events:
    """Times in whole segments, widened to every segment that an event touches."""
    onset, offset = np.floor(events.onset / seconds), np.ceil(events.offset / seconds)
    return replace(events, onset=onset.clip(0), offset=offset.clip(0)).merged()


def _shared(truth: Events, found: Events, groups: list[np.ndarray], size: int) -> np.ndarray:
    """For each group, the sum over time of the smaller of the two sides' numbers of events."""
    group = np.concatenate([groups[0], groups[0], groups[1], groups[1]])
    time = np.concatenate([truth.onset, truth.offset, found.onset, found.offset])
    sizes = [len(truth), len(truth), len(found), len(found)]
    steps = np.repeat([[1, -1, 0, 0], [0, 0, 1, -1]], sizes, axis=1)
    order = np.argsort(keyed(group, time), kind="stable")
    both = steps[:, order].cumsum(1).min(0)
    return np.bincount(group[order][:-1], both[:-1] * np.diff(time[order]), size)
