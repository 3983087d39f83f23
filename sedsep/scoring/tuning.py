"""Choosing the post-processing, on a tuning set."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from sedsep.scoring.boxes import Boxes
from sedsep.scoring.collar import Collar
from sedsep.scoring.counts import f1
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.edges import typical_delay
from sedsep.scoring.events import Events
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.scoring.sequences import OneAtATime, Order

THRESHOLDS = np.arange(1, 20) / 20
MEDIAN_FRAMES = (1, 3, 5, 7, 11, 15, 21, 29, 41)
BOX_REACHES = (2, 4, 8, 16)
BOX_MERGE_RATIOS = (2.0, 3.0, 5.0, 8.0)
# The first of equally good settings is taken, so the likeliest comes first.
EVENT_COSTS = (2.0, 4.0, 1.0, 8.0, 0.5, 16.0)
# An order guards against false events, and a low cost finds more in noisier recordings than the
# tuning set's. So the lowest cost is taken that is within a few events' worth of the best.
ORDERED_COSTS, TIED_EVENTS = (-1.0, 0.5, 2.0, 4.0, 8.0, 16.0), 3.0
COSTS_AVERAGED = 3
ORDER_WEIGHTS = (1.0, 4.0)
# The order is learnt from the set that judges it, so it must gain this many events' worth.
ORDER_MARGIN_EVENTS = 1.0
# The training labels show that classes never overlap, so a near tie goes to that decoder.
ONE_AT_A_TIME_ADVANTAGE = 0.02
# How far F1 is averaged across the grid, in steps of filter length and of threshold.
BLUR = (1.0, 1.5)
# How much a setting must beat the default by: its gain in F1 times the number of true events.
MARGIN_EVENTS = 0.5
SHARED_MARGIN_FACTOR = 10
"""A setting for all classes must gain this many times as much."""


def objective(
    reference: Reference,
    scores: FrameScores,
    postprocessing: PostProcessing,
    criteria: Criteria = DCASE,
) -> float:
    result = evaluate_system(reference, scores, postprocessing, criteria, criteria.tuned_metrics)
    return float(criteria.objective(result.metrics))


def tune(
    reference: Reference,
    scores: FrameScores,
    criteria: Criteria = DCASE,
    subframe_edges: bool = False,
    never_overlap: bool = False,
) -> PostProcessing:
    """The kind of post-processing that gives the unsmoothed `scores` the highest `objective`."""
    arguments = reference, scores, criteria, subframe_edges
    # A filter length for each class flatters the filters by about half an event a class.
    flattery = MARGIN_EVENTS * len(scores.classes) / max(len(reference.events), 1) * subframe_edges
    tuned = [(tune_filters(*arguments), -flattery), (tune_boxes(*arguments), 0.0)]
    if never_overlap:
        tuned.append((tune_one_at_a_time(*arguments), ONE_AT_A_TIME_ADVANTAGE))
    best, _ = max(tuned, key=lambda each: objective(reference, scores, each[0], criteria) + each[1])
    return _with_edge_delays(reference, scores, best, criteria.collar) if subframe_edges else best


def tune_filters(
    reference: Reference,
    scores: FrameScores,
    criteria: Criteria = DCASE,
    subframe_edges: bool = False,
) -> PostProcessing:
    """Each class's threshold and filter length."""
    classes = len(scores.classes)
    filters = [PostProcessing.untuned(classes, frames, subframe_edges) for frames in MEDIAN_FRAMES]
    default = filters.index(PostProcessing.untuned(classes, subframe_edges=subframe_edges))
    rows, thresholds = _by_collar_f1(reference, scores, filters, default, criteria.collar)
    frames = tuple(MEDIAN_FRAMES[row] for row in rows)
    return PostProcessing(
        thresholds=thresholds, median_frames=frames, subframe_edges=subframe_edges
    )


def tune_boxes(
    reference: Reference,
    scores: FrameScores,
    criteria: Criteria = DCASE,
    subframe_edges: bool = False,
) -> PostProcessing:
    """Each class's threshold, and one setting of the boxes for all classes."""
    unfiltered = PostProcessing.untuned(len(scores.classes), 1, subframe_edges)
    candidates = [
        unfiltered.model_copy(update={"boxes": Boxes(reach=reach, merge_ratio=ratio)})
        for reach, ratio in itertools.product(BOX_REACHES, BOX_MERGE_RATIOS)
    ]
    best = max(candidates, key=lambda each: objective(reference, scores, each, criteria))
    return _with_tuned_thresholds(reference, scores, best, criteria.collar)


def tune_one_at_a_time(
    reference: Reference,
    scores: FrameScores,
    criteria: Criteria = DCASE,
    subframe_edges: bool = False,
) -> PostProcessing:
    """The cost of an event, the weight of the classes' order if it helps, and the thresholds."""
    unfiltered = PostProcessing.untuned(len(scores.classes), 1, subframe_edges)

    def best_of(
        order: Order | None, costs: Sequence[float], weights: Sequence[float], tolerance: float
    ) -> tuple[float, PostProcessing]:
        decoders = (
            OneAtATime(event_cost=cost, order=order, order_weight=weight)
            for cost, weight in itertools.product(costs, weights)
        )
        candidates = [unfiltered.model_copy(update={"one_at_a_time": each}) for each in decoders]
        reached = np.array([objective(reference, scores, each, criteria) for each in candidates])
        # The best score alone is partly luck, so a decoder is judged by its best few costs.
        by_cost = np.sort(reached.reshape(len(costs), -1).max(1))
        first = np.argmax(reached >= reached.max() - tolerance)
        return by_cost[-COSTS_AVERAGED:].mean(), candidates[first]

    reached, best = best_of(None, EVENT_COSTS, [1.0], 0)
    reference = reference.including(scores.classes)
    _, labels = reference.align(scores)
    known = reference.events[np.isin(reference.events.label, labels)]
    known = replace(known, label=pd.Index(labels).get_indexer(known.label))
    if order := Order.of(known, len(labels)):
        with_order, ordered = best_of(order, ORDERED_COSTS, ORDER_WEIGHTS, TIED_EVENTS / len(known))
        if (with_order - reached) * len(known) > ORDER_MARGIN_EVENTS:
            best = ordered
    # Thresholds are chosen for collar F1, and may spoil a sequence for it.
    both = best, _with_tuned_thresholds(reference, scores, best, criteria.collar)
    return max(both, key=lambda each: objective(reference, scores, each, criteria))


def _with_edge_delays(
    reference: Reference, scores: FrameScores, postprocessing: PostProcessing, collar: Collar
) -> PostProcessing:
    reference, smoothed = reference.including(scores.classes), postprocessing.smooth(scores)
    found = reference.decode(smoothed, postprocessing.active(smoothed.tracks))
    delays = tuple(map(typical_delay, collar.errors(reference.events, found)))
    return postprocessing.model_copy(update={"edge_delays": delays})


def _with_tuned_thresholds(
    reference: Reference, scores: FrameScores, postprocessing: PostProcessing, collar: Collar
) -> PostProcessing:
    _, thresholds = _by_collar_f1(reference, scores, [postprocessing], 0, collar)
    return postprocessing.model_copy(update={"thresholds": thresholds})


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
    if candidates[default].subframe_edges and true.any():
        # Designed detectors often have few events of a class, so all classes choose the default.
        start = _choose(grids[true > 0].mean(0), true.sum() / SHARED_MARGIN_FACTOR, start)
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
