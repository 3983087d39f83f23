"""Choosing each class's threshold and filter length for collar F1, on a tuning set."""

import numpy as np
from scipy.ndimage import gaussian_filter

from sedsep.scoring.collar import Collar
from sedsep.scoring.counts import f1
from sedsep.scoring.events import Events
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference

THRESHOLDS = np.arange(1, 20) / 20
MEDIAN_FRAMES = (1, 3, 5, 7, 11, 15, 21, 29, 41)
# How far F1 is averaged across the grid, in steps of filter length and of threshold.
BLUR = (1.0, 1.5)
# What a setting must gain over the default, in events found.
MARGIN_EVENTS = 0.5


def tune(reference: Reference, scores: FrameScores) -> PostProcessing:
    """The best setting for each class of the unsmoothed `scores`, in their order.

    With a few dozen events a class, the grid's highest F1 is largely luck. So each setting is
    judged together with its neighbours, and the default stays unless it is clearly beaten.
    """
    reference = reference.including(scores.classes)
    _, labels = reference.align(scores)
    true = reference.events.per_clip(reference.shape).sum(0)
    grids = np.stack([_collar_f1(reference, scores, true, frames) for frames in MEDIAN_FRAMES], 1)
    choices = [_choose(grids[label], true[label]) for label in labels]
    return PostProcessing(
        thresholds=tuple(THRESHOLDS[column] for _, column in choices),
        median_frames=tuple(MEDIAN_FRAMES[row] for row, _ in choices),
    )


def _collar_f1(
    reference: Reference, scores: FrameScores, true: np.ndarray, frames: int
) -> np.ndarray:
    """`[class, threshold]` after a median filter of `frames`."""
    classes = len(scores.classes)
    filtering = PostProcessing(thresholds=(0.5,) * classes, median_frames=(frames,) * classes)
    found = reference.decode(scores, filtering.smooth(scores).levels(THRESHOLDS))

    def count(events: Events) -> np.ndarray:
        cells = events.label * len(THRESHOLDS) + events.point
        return np.bincount(cells, minlength=len(true) * len(THRESHOLDS)).reshape(len(true), -1)

    return f1(true[:, None], count(found), count(Collar().hits(reference.events, found)))


def _choose(grid: np.ndarray, events: float) -> tuple[int, int]:
    """A row and column of one class's F1, `[filter length, threshold]`."""
    untuned = PostProcessing.untuned(1)
    default = (
        MEDIAN_FRAMES.index(untuned.median_frames[0]),
        THRESHOLDS.tolist().index(untuned.thresholds[0]),
    )
    is_better = (grid - grid[default]) * events > MARGIN_EVENTS
    plateau = gaussian_filter(grid, BLUR, mode="nearest")
    is_better &= plateau > plateau[default]
    if not is_better.any():
        return default
    row, column = np.unravel_index(np.where(is_better, plateau, -1).argmax(), grid.shape)
    return int(row), int(column)
