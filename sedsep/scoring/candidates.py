"""Candidate events, each with one score, among which an operating point chooses.

Raising a threshold on frames would shorten events and break them up. So the events above the tuned
thresholds keep their edges, fainter ones are added between them, and a cutoff on an event's mean
score keeps or drops it whole.
"""

import numpy as np

from sedsep.scoring.events import expand
from sedsep.scoring.frame_scores import runs

FAINTEST_SCORE = 0.02


def frames_above_cutoffs(
    tracks: np.ndarray, thresholds: tuple[float, ...], cutoffs: tuple[float, ...]
) -> np.ndarray:
    """1 in the frames of each candidate whose mean score is above its class's cutoff.

    `tracks` are smoothed scores, `[class, position]`.
    """
    active = np.zeros(tracks.shape, np.uint8)
    for track, kept, level, cutoff in zip(
        tracks[:, None], active, thresholds, cutoffs, strict=True
    ):
        taken = np.zeros(track.shape[1], bool)
        while True:
            is_above = track > level
            _, _, start, stop = runs(is_above.view(np.uint8))
            earlier = np.append(0, np.cumsum(taken))
            is_new = earlier[stop] == earlier[start]
            is_kept = is_new & (mean_scores(track, is_above.view(np.uint8)) > cutoff)
            kept[expand(start[is_kept], stop[is_kept])[1]] = 1
            # What half this level would add has no score above this level.
            if level <= cutoff or level / 2 < FAINTEST_SCORE:
                break
            taken, level = is_above[0], level / 2
    return active


def lowest_level(threshold: float, cutoff: float) -> float:
    """A score that every frame of every candidate is above."""
    return min(threshold, max(cutoff / 2, FAINTEST_SCORE))


def mean_scores(tracks: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The mean of `tracks` in each run of `active`, in the order of `FrameScores.events`."""
    _, labels, start, stop = runs(active)
    spans = np.column_stack([start, stop]) + labels[:, None] * tracks.shape[1]
    return np.add.reduceat(tracks.ravel(), spans.ravel())[::2] / (stop - start)
