"""Measuring each class's curve on labelled audio, and fitting its confidences."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sedsep.scoring.candidates import frames_above_cutoffs, mean_scores
from sedsep.scoring.collar import Collar
from sedsep.scoring.curves import KNOTS, Curve, log_odds
from sedsep.scoring.events import Events, keyed
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference

# A curve has a point before each of its first false alarms, and then ever fewer.
EXACT_POINTS, SPARSE_POINTS = 16, 24
# How far, in log odds, the fit of all classes may stray from the scores themselves, and one class's
# from that fit: standard deviations of the height, and of the rise between two knots.
POOLED_SPREAD, CLASS_SPREAD = (3.0, 1.5), (1.0, 0.4)
LEAST_RISE = 0.02
CENTRE_KNOT = 4


def measure_curves(
    reference: Reference, scores: FrameScores, postprocessing: PostProcessing, collar: Collar
) -> tuple[Curve, ...]:
    """A curve for each class of the unsmoothed `scores`. `collar` says what is a hit."""
    reference = reference.including(scores.classes)
    smoothed = postprocessing.smooth(scores)
    everything = (0.0,) * len(scores.classes)
    active = frames_above_cutoffs(smoothed.tracks, postprocessing.thresholds, everything)
    means = mean_scores(smoothed.tracks, active)
    # Of two candidates that match one event, the earlier in this order is taken as the hit.
    order = np.argsort(-means, kind="stable")
    found, means = reference.decode(smoothed, active)[order], means[order]

    def identify(events: Events) -> np.ndarray:
        return keyed(events.clip * len(reference.classes) + events.label, events.onset)

    is_hit = np.isin(identify(found), identify(collar.hits(reference.events, found)))
    true_events = reference.events.per_clip(reference.shape).sum(0)
    pooled = fit_calibration(means, is_hit, KNOTS, POOLED_SPREAD)
    curves = []
    for label in reference.align(scores)[1]:
        own = means[found.label == label], is_hit[found.label == label]
        curves.append(
            Curve(
                **_points(*own),
                true_events=int(true_events[label]),
                hours=reference.durations.sum() / 3600,
                calibration=fit_calibration(*own, pooled, CLASS_SPREAD).round(3).tolist(),
            )
        )
    return tuple(curves)


def _points(scores: np.ndarray, is_hit: np.ndarray) -> dict[str, Any]:
    """The cutoffs at which a fall would next add a false alarm, for `scores` in falling order."""
    ends = np.flatnonzero(np.diff(scores, append=-1))
    hits = np.cumsum(is_hit)[ends]
    false_alarms = ends + 1 - hits
    # Halfway to the next score, but not far: below the last hit, nothing speaks for a detection.
    cutoffs = np.maximum((scores[ends] + np.append(scores[ends[1:]], 0)) / 2, 0.9 * scores[ends])
    corners = np.flatnonzero(np.diff(false_alarms, append=len(scores) + 1))
    corners = corners[np.diff(hits[corners], prepend=0) > 0]
    if len(corners) > EXACT_POINTS + SPARSE_POINTS:
        sparse = np.geomspace(EXACT_POINTS, len(corners) - 1, SPARSE_POINTS).round().astype(int)
        corners = corners[np.union1d(np.arange(EXACT_POINTS), sparse)]
    columns = {"cutoffs": cutoffs, "hits": hits, "false_alarms": false_alarms}
    return {name: values[corners].tolist() for name, values in columns.items()}


def fit_calibration(
    scores: np.ndarray, is_hit: np.ndarray, prior: np.ndarray, spread: tuple[float, float]
) -> np.ndarray:
    """The log odds of a hit at each of `KNOTS`: a rising, piecewise linear logistic regression.

    With few detections, the fit stays near `prior`.
    """
    centre = np.append(prior[CENTRE_KNOT], np.diff(prior))
    deviations = np.append(spread[0], np.full(len(KNOTS) - 1, spread[1]))
    features = _ramps(log_odds(scores))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, strays = features @ weights, (weights - centre) / deviations
        value = (np.logaddexp(0, odds) - is_hit * odds).sum() + strays @ strays / 2
        return value, (expit(odds) - is_hit) @ features + strays / deviations

    bounds = [(None, None), *[(LEAST_RISE, None)] * (len(KNOTS) - 1)]
    return _ramps(KNOTS) @ minimize(loss, centre, jac=True, bounds=bounds).x


def _ramps(odds: np.ndarray) -> np.ndarray:
    """A column of ones, and one that rises by 1 between each two knots and is 0 at the centre."""
    ramps = ((odds[:, None] - KNOTS[:-1]) / np.diff(KNOTS)).clip(0, 1)
    return np.column_stack([np.ones(len(odds)), ramps - (np.arange(len(KNOTS) - 1) < CENTRE_KNOT)])
