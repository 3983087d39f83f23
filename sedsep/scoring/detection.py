"""Scoring a detection system against a reference."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.scoring.background import background_alarms_per_hour
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.scoring.error_rates import frame_error, sequence_error
from sedsep.scoring.events import Events
from sedsep.scoring.frame_scores import PSDS_THRESHOLDS, FrameScores
from sedsep.scoring.intersection import Intersections
from sedsep.scoring.reference import Reference
from sedsep.scoring.result import DetectionResult
from sedsep.scoring.segments import segment_counts
from sedsep.scoring.tagging import Ranking, tagging_counts

if TYPE_CHECKING:
    from sedsep.scoring.postprocessing import PostProcessing


def evaluate(
    reference: Reference,
    detections: pd.DataFrame | None = None,
    operating_points: Sequence[pd.DataFrame] | None = None,
    scores: FrameScores | None = None,
    criteria: Criteria = DCASE,
) -> DetectionResult:
    """Score whichever outputs a system has.

    F1 comes from `detections` or, without them, from `scores` above 0.5. PSDS comes from
    `operating_points`, or exactly from `scores`; given both, the exact keys end in `_exact`.
    """
    if detections is None and not operating_points and scores is None:
        raise UserError("nothing to score. Give detections, operating points or frame scores.")
    if scores is not None:
        reference = reference.including(scores.classes)
    if detections is not None:
        reference, written = reference.index([detections])
    if operating_points:
        reference, swept = reference.index(operating_points)

    result = DetectionResult(reference)
    if detections is not None:
        _add_f1(result, reference.merge(written, "the detections"), written, criteria)
    elif scores is not None:
        found = reference.decode(scores, scores.levels(np.array([0.5])))
        _add_f1(result, found, found, criteria)
    if operating_points:
        swept = reference.merge(swept, "the operating points")
        _add_psds(result, swept, len(operating_points), criteria)
    if scores is not None:
        from sedsep.scoring.exact import exact_rocs  # Imports numba, which is slow.

        suffix = "_exact" if operating_points else ""
        rocs = exact_rocs(reference, scores, criteria.psds)
        result.rocs |= {key + suffix: roc for key, roc in rocs.items()}
        _add_ranking(result, scores)
    return result


def evaluate_system(
    reference: Reference,
    scores: FrameScores,
    postprocessing: "PostProcessing",
    criteria: Criteria = DCASE,
    only: Collection[str] | None = None,
) -> DetectionResult:
    """Score unsmoothed `scores`: F1 at the system's thresholds, PSDS at 50 operating points.

    To save time, `only` can name the metrics that are needed. Most others are then left out.
    """
    reference = reference.including(scores.classes)
    smoothed = postprocessing.smooth(scores)
    found = reference.decode(smoothed, postprocessing.active(smoothed.tracks))
    result = DetectionResult(reference)
    _add_f1(result, found, found, criteria, only)
    if psds := {key: each for key, each in criteria.psds.items() if only is None or key in only}:
        swept = reference.decode(smoothed, smoothed.levels(PSDS_THRESHOLDS))
        _add_psds(result, swept, len(PSDS_THRESHOLDS), replace(criteria, psds=psds))
    if _is_needed("tagging_map", only):
        _add_ranking(result, smoothed)
    return result


def _is_needed(prefix: str, only: Collection[str] | None) -> bool:
    return only is None or any(key.startswith(prefix) for key in only)


def _add_f1(
    result: DetectionResult,
    found: Events,
    written: Events,
    criteria: Criteria,
    only: Collection[str] | None = None,
) -> None:
    """Add the metrics of one set of detections: `written` as given, and `found` once merged."""
    reference, counts, rates = result.reference, result.counts, result.rates
    truth, shape = reference.events, reference.shape
    if _is_needed("collar", only):
        counts["collar"] = criteria.collar.counts(truth, found, shape)
        if len(written) > len(found) or len(reference.as_written) > len(truth):
            result.unmerged_collar = criteria.collar.counts(reference.as_written, written, shape)
    if _is_needed("segment", only):
        counts["segment"] = segment_counts(truth, found, shape, criteria.segment_seconds)
    if _is_needed("intersection", only):
        intersections = Intersections(reference, found)
        counts["intersection"] = intersections.counts(criteria.intersection)
        result.confusion = intersections.confusion(criteria.intersection)
    if _is_needed("tagging", only):
        counts["tagging"] = tagging_counts(truth.per_clip(shape) > 0, found.per_clip(shape) > 0)
    if _is_needed("background", only):
        rates["background_false_alarms_per_hour"] = background_alarms_per_hour(reference, found)
    if _is_needed("frame_error", only):
        rates["frame_error"] = frame_error(
            truth, found, reference.durations, criteria.frame_seconds
        )
    if _is_needed("sequence_error", only):
        rates["sequence_error"] = sequence_error(truth, found, reference.classes, shape[0])


def _add_psds(result: DetectionResult, swept: Events, points: int, criteria: Criteria) -> None:
    intersections = Intersections(result.reference, swept, points)
    result.rocs |= {key: intersections.roc(settings) for key, settings in criteria.psds.items()}


def _add_ranking(result: DetectionResult, scores: FrameScores) -> None:
    reference = result.reference
    peaks = np.full(reference.shape, -np.inf)
    peaks[np.ix_(*reference.align(scores))] = scores.peaks()
    result.ranking = Ranking(reference.events.per_clip(reference.shape) > 0, peaks)
