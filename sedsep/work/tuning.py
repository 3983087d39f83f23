"""Choosing fusion weights and post-processing, and having the official scorers check a result."""

import itertools
from dataclasses import asdict
from functools import cached_property
from typing import ClassVar

import numpy as np

from sedsep.config import Config
from sedsep.files import read_json, write_json
from sedsep.fusion.late import LateFusion
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.official import confirm
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.scoring.result import DetectionResult
from sedsep.scoring.tuning import tune
from sedsep.work.base import Work
from sedsep.work.detecting import Scores

EXPONENTS = (1.0, 2.0, 4.0, 10.0)
SOURCE_WEIGHTS = (0.5, 0.2)
OBJECTIVE = ("collar_f1", "psds_2020", "psds1")


class Choices(Config):
    postprocessing: PostProcessing
    late_fusion: LateFusion | None = None
    objective: float = 0.0
    """The mean of `OBJECTIVE` on the tuning set."""

    @classmethod
    def untuned(cls, classes: int, is_late: bool) -> "Choices":
        """The papers' protocol."""
        late_fusion = LateFusion() if is_late else None
        return cls(postprocessing=PostProcessing.untuned(classes), late_fusion=late_fusion)


class ScoredSet:
    """Stored scores beside their set's labels, to be evaluated under any choices."""

    def __init__(self, scores: Scores) -> None:
        self.work, self.description = scores, scores.detector.description
        self.data_set = scores.given.mixtures.audio.data.load()
        events, classes = self.data_set.events, self.description.classes
        self.reference = Reference(events, self.data_set.durations, classes)

    @cached_property
    def values(self) -> np.ndarray:
        store = self.work.open()
        return store.read(np.arange(len(store)))

    def frame_scores(self, late_fusion: LateFusion | None) -> FrameScores:
        fused = late_fusion.fuse(self.values) if late_fusion else self.values[:, 0]
        hop = self.work.detector.config.frame_seconds(self.description.sample_rate)
        durations = self.data_set.durations
        return FrameScores(list(durations), fused, self.description.classes, hop, durations)

    def evaluate(self, choices: Choices) -> DetectionResult:
        scores = self.frame_scores(choices.late_fusion)
        return evaluate_system(self.reference, scores, choices.postprocessing)

    def rate(self, postprocessing: PostProcessing, late_fusion: LateFusion | None) -> float:
        result = self.evaluate(Choices(postprocessing=postprocessing, late_fusion=late_fusion))
        return float(np.mean([result.metrics.get(key, 0) for key in OBJECTIVE]))


class Tuning(Work):
    """Its only input is the tuning set, so no test label can reach what it chooses."""

    stage: ClassVar[int] = 8

    scores: Scores

    def run(self, job: int, jobs: int) -> None:
        scored = ScoredSet(self.scores)
        _, signals, _, classes = scored.values.shape
        untuned, fusion = PostProcessing.untuned(classes), None
        if signals > 1:
            grid = itertools.product(EXPONENTS, EXPONENTS, SOURCE_WEIGHTS)
            fusions = (LateFusion(p=p, q=q, source_weight=weight) for p, q, weight in grid)
            fusion = max(fusions, key=lambda each: scored.rate(untuned, each))
        tuned = tune(scored.reference, scored.frame_scores(fusion))
        best = Choices(
            postprocessing=tuned, late_fusion=fusion, objective=scored.rate(tuned, fusion)
        )
        write_json(self.folder / "choices.json", best.model_dump(mode="json"))

    def choices(self) -> Choices:
        self.require()
        return Choices(**read_json(self.folder / "choices.json"))


class Confirmation(Work):
    stage: ClassVar[int] = 9

    scores: Scores
    choices: Choices

    def run(self, job: int, jobs: int) -> None:
        scored = ScoredSet(self.scores)
        scores = scored.frame_scores(self.choices.late_fusion)
        checked = confirm(scored.reference, scores, self.choices.postprocessing)
        outcome = checked and asdict(checked) | {"agrees": checked.agrees}
        write_json(self.folder / "confirmation.json", outcome)

    def outcome(self) -> dict | None:
        return read_json(self.folder / "confirmation.json")
