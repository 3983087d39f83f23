"""Searching for fusion weights and post-processing, on a tuning set."""

import logging
from collections.abc import Callable, Sequence

import numpy as np

from sedsep.config import Config
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.whole import as_scored, resampled_groups
from sedsep.detection.config import DetectorConfig
from sedsep.features.store import Store
from sedsep.fusion.names import Integration
from sedsep.fusion.pooling import MIXTURE_ALONE, LateFusion
from sedsep.fusion.rules import rules_of
from sedsep.scoring.boxes import Boxes
from sedsep.scoring.calibration import measure_curves
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.goals import Goal
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.scoring.result import DetectionResult
from sedsep.scoring.tuning import objective, tune

logger = logging.getLogger(__name__)

EXPONENTS = (1.0, 2.0, 4.0, 10.0)
SOURCE_WEIGHTS = (0.5, 0.35, 0.65, 0.2, 0.8)
USUAL_BOXES = Boxes(reach=4, merge_ratio=4)
# The search keeps the luckiest of about a dozen fusions, so each may pass by chance only once in
# some 250 tries (Bonferroni's correction of 5%). That is 2.7 standard errors.
CLEAR_GAIN_STANDARD_ERRORS = 2.7
# The units that are resampled are groups or, if those are too few, recordings.
FEWEST_UNITS_FOR_A_CLEAR_GAIN = 10
DRAWS = 200


class TunedParameters(Config):
    postprocessing: PostProcessing
    late_fusion: LateFusion | None = None
    objective: float = 0.0
    """What they reach on the tuning set."""
    unmet_goals: tuple[str, ...] = ()
    """Why the recipe's goal is out of reach, for each class that keeps its tuned threshold."""

    @classmethod
    def untuned(cls, classes: int, integration: Integration | None) -> "TunedParameters":
        """The papers' protocol."""
        pooling = rules_of(integration).pooling
        return cls(postprocessing=PostProcessing.untuned(classes), late_fusion=pooling)


class ScoredSet:
    """A detector's stored scores beside their set's labels, to evaluate under any parameters.

    If the set's clips were cut from longer recordings, those are scored. The store then holds
    windows, and `join` goes from their `[window, frame, class]` to each recording's scores.
    """

    def __init__(
        self,
        store: Store,
        data_set: DataSet,
        classes: Sequence[str],
        frame_seconds: float,
        join: Callable[[np.ndarray], Sequence[np.ndarray]] = list,
    ) -> None:
        data_set = as_scored(data_set)
        self.values = store.read(np.arange(len(store)))
        """`[clip, signal, frame, class]`, before pooling and post-processing."""
        self.durations, self.classes = data_set.durations, classes
        self.frame_seconds, self.join = frame_seconds, join
        self.reference = Reference(
            data_set.events, self.durations, classes, resampled_groups(data_set)
        )

    def frame_scores(self, late_fusion: LateFusion | None) -> FrameScores:
        fused = late_fusion.fuse(self.values) if late_fusion else self.values[:, 0]
        names = list(self.durations)
        return FrameScores(
            names, self.join(fused), self.classes, self.frame_seconds, self.durations
        )

    def evaluate(self, parameters: TunedParameters, criteria: Criteria = DCASE) -> DetectionResult:
        scores = self.frame_scores(parameters.late_fusion)
        return evaluate_system(self.reference, scores, parameters.postprocessing, criteria)


def search(
    scored: ScoredSet, criteria: Criteria = DCASE, detector: DetectorConfig | None = None
) -> TunedParameters:
    """Separated sources get a weight only where they gain clearly over the mixture alone."""
    if scored.values.shape[1] == 1:
        return _with_tuned_postprocessing(scored, None, criteria, detector)
    alone = _with_tuned_postprocessing(scored, MIXTURE_ALONE, criteria, detector)
    fused = _with_tuned_postprocessing(scored, _best_fusion(scored, criteria), criteria, detector)
    ours, theirs = (scored.evaluate(each, criteria) for each in (fused, alone))
    return fused if is_clear_gain(ours, theirs, criteria) else alone


def with_operating_point(
    parameters: TunedParameters, scored: ScoredSet, criteria: Criteria, goal: Goal | None
) -> TunedParameters:
    """Add each class's curve on the tuning set, and meet the `goal` where that supports it."""
    scores, tuned = scored.frame_scores(parameters.late_fusion), parameters.postprocessing
    curves = measure_curves(scored.reference, scores, tuned, criteria.collar)
    tuned = tuned.model_copy(update={"curves": curves})
    tuned, unmet = (goal or Goal()).pursue(tuned, scored.classes)
    for reason in unmet:
        logger.warning("The goal is out of reach. %s", reason)
    return parameters.model_copy(update={"postprocessing": tuned, "unmet_goals": tuple(unmet)})


def is_clear_gain(
    system: DetectionResult, baseline: DetectionResult, criteria: Criteria = DCASE
) -> bool:
    """Whether the objective rises by more than chance would explain, by a paired bootstrap."""
    groups = system.groups
    if groups.max() + 1 < FEWEST_UNITS_FOR_A_CLEAR_GAIN:
        groups = np.arange(len(system.names))
    if (units := groups.max() + 1) < FEWEST_UNITS_FOR_A_CLEAR_GAIN:
        return False
    draws = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), DRAWS)
    gains = []
    for weights in np.array_split(np.vstack([np.ones(units), draws])[:, groups], 8):
        ours, theirs = (criteria.objective(each.statistics(weights)) for each in (system, baseline))
        gains += list(np.broadcast_to(ours - theirs, len(weights)))
    gain, *resampled = gains
    return bool(gain > CLEAR_GAIN_STANDARD_ERRORS * np.std(resampled))


def _with_tuned_postprocessing(
    scored: ScoredSet,
    fusion: LateFusion | None,
    criteria: Criteria,
    detector: DetectorConfig | None,
) -> TunedParameters:
    scores = scored.frame_scores(fusion)
    switches = (detector.partial_frames, detector.one_at_a_time) if detector else ()
    best = tune(scored.reference, scores, criteria, *switches)
    reached = objective(scored.reference, scores, best, criteria)
    return TunedParameters(postprocessing=best, late_fusion=fusion, objective=reached)


def _best_fusion(scored: ScoredSet, criteria: Criteria) -> LateFusion:
    """A coordinate search, with one fixed post-processing."""
    unfiltered = PostProcessing.untuned(len(scored.classes), 1)
    boxed, best = unfiltered.model_copy(update={"boxes": USUAL_BOXES}), LateFusion()
    for key, values in {"p": EXPONENTS, "q": EXPONENTS, "source_weight": SOURCE_WEIGHTS}.items():
        best = max(
            (best.model_copy(update={key: value}) for value in values),
            key=lambda fusion: objective(
                scored.reference, scored.frame_scores(fusion), boxed, criteria
            ),
        )
    return best
