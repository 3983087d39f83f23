"""Scoring a detection system against a reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.scoring.background import BackgroundAlarms
from sedsep.scoring.collar import Collar
from sedsep.scoring.events import Events
from sedsep.scoring.frame_scores import PSDS_THRESHOLDS, FrameScores
from sedsep.scoring.intersection import Intersections
from sedsep.scoring.psds import STANDARD_PSDS, Psds
from sedsep.scoring.reference import Reference
from sedsep.scoring.result import DetectionResult
from sedsep.scoring.segments import segment_counts
from sedsep.scoring.tagging import Ranking, tagging_counts

if TYPE_CHECKING:
    from sedsep.scoring.postprocessing import PostProcessing


@dataclass(frozen=True)
class Criteria:
    """What counts as correct. The defaults are DCASE task 4's."""

    collar: Collar = field(default_factory=Collar)
    segment_seconds: float = 1.0
    intersection: Psds = STANDARD_PSDS["psds_2020"]
    psds: Mapping[str, Psds] = field(default_factory=STANDARD_PSDS.copy)
    """The PSDS values to report, by metric key."""

    def __post_init__(self) -> None:
        if not self.segment_seconds > 0:
            raise UserError("a segment must last longer than 0 seconds.")


DCASE = Criteria()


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
    reference: Reference, scores: FrameScores, postprocessing: "PostProcessing"
) -> DetectionResult:
    """Score unsmoothed `scores`: F1 at the system's thresholds, PSDS at 50 operating points."""
    reference = reference.including(scores.classes)
    smoothed = postprocessing.smooth(scores)
    found = reference.decode(smoothed, postprocessing.active(smoothed.tracks))
    swept = reference.decode(smoothed, smoothed.levels(PSDS_THRESHOLDS))
    result = DetectionResult(reference)
    _add_f1(result, found, found, DCASE)
    _add_psds(result, swept, len(PSDS_THRESHOLDS), DCASE)
    _add_ranking(result, smoothed)
    return result


def _add_f1(result: DetectionResult, found: Events, written: Events, criteria: Criteria) -> None:
    reference = result.reference
    truth, shape = reference.events, reference.shape
    intersections = Intersections(reference, found)
    result.counts = {
        "collar": criteria.collar.counts(truth, found, shape),
        "segment": segment_counts(truth, found, shape, criteria.segment_seconds),
        "intersection": intersections.counts(criteria.intersection),
        "tagging": tagging_counts(truth.per_clip(shape) > 0, found.per_clip(shape) > 0),
    }
    result.background = BackgroundAlarms(reference, found)
    result.confusion = intersections.confusion(criteria.intersection)
    if len(written) > len(found) or len(reference.as_written) > len(truth):
        result.unmerged_collar = criteria.collar.counts(reference.as_written, written, shape)


def _add_psds(result: DetectionResult, swept: Events, points: int, criteria: Criteria) -> None:
    intersections = Intersections(result.reference, swept, points)
    result.rocs |= {key: intersections.roc(settings) for key, settings in criteria.psds.items()}


def _add_ranking(result: DetectionResult, scores: FrameScores) -> None:
    reference = result.reference
    peaks = np.full(reference.shape, -np.inf)
    peaks[np.ix_(*reference.align(scores))] = scores.peaks()
    result.ranking = Ranking(reference.events.per_clip(reference.shape) > 0, peaks)
