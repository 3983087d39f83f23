"""Choosing the post-processing, on a tuning set."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from sedsep.scoring.boxes import Boxes
from sedsep.scoring.collar import Collar
from sedsep.scoring.counts import f1
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.events import Events
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference

THRESHOLDS = np.arange(1, 20) / 20
MEDIAN_FRAMES = (1, 3, 5, 7, 11, 15, 21, 29, 41)
BOX_REACHES = (2, 4, 8, 16)
BOX_MERGE_RATIOS = (2.0, 3.0, 5.0, 8.0)
# How far F1 is averaged across the grid, in steps of filter length and of threshold.
BLUR = (1.0, 1.5)
# How much a setting must beat the default by: its gain in F1 times the number of true events.
MARGIN_EVENTS = 0.5


def objective(
    reference: Reference,
    scores: FrameScores,
    postprocessing: PostProcessing,
    criteria: Criteria = DCASE,
) -> float:
    result = evaluate_system(reference, scores, postprocessing, criteria, criteria.tuned_metrics)
    return float(criteria.objective(result.metrics))


def tune(reference: Reference, scores: FrameScores, criteria: Criteria = DCASE) -> PostProcessing:
    """Median filters or boxes, whichever gives the unsmoothed `scores` the higher `objective`."""
    tuned = tune_filters(reference, scores, criteria), tune_boxes(reference, scores, criteria)
    return max(tuned, key=lambda each: objective(reference, scores, each, criteria))


def tune_filters(
    reference: Reference, scores: FrameScores, criteria: Criteria = DCASE
) -> PostProcessing:
    """Each class's threshold and filter length."""
    classes = len(scores.classes)
    filters = [PostProcessing.untuned(classes, frames) for frames in MEDIAN_FRAMES]
    default = filters.index(PostProcessing.untuned(classes))
    rows, thresholds = _by_collar_f1(reference, scores, filters, default, criteria.collar)
    frames = tuple(MEDIAN_FRAMES[row] for row in rows)
    return PostProcessing(thresholds=thresholds, median_frames=frames)


def tune_boxes(
    reference: Reference, scores: FrameScores, criteria: Criteria = DCASE
) -> PostProcessing:
    """Each class's threshold, and one setting of the boxes for all classes."""
    unfiltered = PostProcessing.untuned(len(scores.classes), 1)
    candidates = [
        unfiltered.model_copy(update={"boxes": Boxes(reach=reach, merge_ratio=ratio)})
        for reach, ratio in itertools.product(BOX_REACHES, BOX_MERGE_RATIOS)
    ]
    best = max(candidates, key=lambda each: objective(reference, scores, each, criteria))
    return best.model_copy(
        update={"thresholds": _by_collar_f1(reference, scores, [best], 0, criteria.collar)[1]}
    )


def _by_collar_f1(
    reference: Reference,
    scores: FrameScores,
    candidates: Sequence[PostProcessing],
    default: int,
    collar: Collar,
) -> tuple[list[int], tuple[float, ...]]:
    """For each class of `scores`, the best of `candidates` and its threshold.

    With a few dozen events a class, the grid's highest F1 is largely luck. So each setting is
    judged together with its neighbours, and the default stays unless it is clearly beaten.
    """
    reference = reference.including(scores.classes)
    _, labels = reference.align(scores)
    true = reference.events.per_clip(reference.shape).sum(0)
    grids = np.stack(
        [collar_f1_by_threshold(reference, each.smooth(scores), collar) for each in candidates], 1
    )
    start = default, THRESHOLDS.tolist().index(candidates[default].thresholds[0])
    choices = [_choose(grids[label], true[label], start) for label in labels]
    return [row for row, _ in choices], tuple(float(THRESHOLDS[column]) for _, column in choices)


def collar_f1_by_threshold(
    reference: Reference, smoothed: FrameScores, collar: Collar, thresholds: np.ndarray = THRESHOLDS
) -> np.ndarray:
    """`[class, threshold]`, for the classes of `reference`."""
    found = reference.decode(smoothed, smoothed.levels(thresholds))
    true = reference.events.per_clip(reference.shape).sum(0)

    def count(events: Events) -> np.ndarray:
        cells = events.label * len(thresholds) + events.point
        return np.bincount(cells, minlength=len(true) * len(thresholds)).reshape(len(true), -1)

    return f1(true[:, None], count(found), count(collar.hits(reference.events, found)))


def _choose(grid: np.ndarray, events: float, default: tuple[int, int]) -> tuple[int, int]:
    """A row and column of one class's F1, `[candidate, threshold]`."""
    is_better = (grid - grid[default]) * events > MARGIN_EVENTS
    blurred = gaussian_filter(grid, BLUR, mode="nearest")
    is_better &= blurred > blurred[default]
    if not is_better.any():
        return default
    row, column = np.unravel_index(np.where(is_better, blurred, -1).argmax(), grid.shape)
    return int(row), int(column)
