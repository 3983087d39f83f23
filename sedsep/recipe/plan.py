"""All the work that a run calls for, derived from its options and `data/`.

Each stage builds the same plan and does its own part, so stages need pass nothing to each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from sedsep.detection.config import FineTuningConfig
from sedsep.fusion import Integration
from sedsep.recipe.run import Run
from sedsep.recipe.trainings import PlannedTrainings
from sedsep.recipe.variants import Variant, read_variants
from sedsep.report.wording import EXTRA_TRAINING
from sedsep.work.base import Work
from sedsep.work.detecting import Scores, TrainedDetector
from sedsep.work.separating import Estimates, TrainedSeparator
from sedsep.work.tuning import Choices, Tuning

W = TypeVar("W", bound=Work)


@dataclass(frozen=True)
class System:
    """A way to detect events, trained with one seed."""

    name: str
    integration: Integration | None
    detector: TrainedDetector
    separator: TrainedSeparator | None
    scores: dict[str, Scores]
    """For each tuning and test set."""
    tuning: Tuning | None

    @property
    def untuned(self) -> Choices:
        return Choices.untuned(len(self.detector.description.classes), self.integration)

    def choices(self) -> Choices:
        return self.tuning.choices() if self.tuning else self.untuned


class Plan(PlannedTrainings):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.variants = read_variants(run, self.corpus.origin == "full")

    @cached_property
    def separators(self) -> dict[str, TrainedSeparator]:
        """By the name of their variant."""
        return {each.name: self.separator(each) for each in self.variants if each.separator}

    @cached_property
    def estimates(self) -> dict[tuple[str, str], Estimates]:
        """By the names of their variant and of their test set."""
        return {
            (variant.name, name): Estimates(
                root=self.run.dump / "estimates",
                name=name,
                references=self.waveforms(name),
                separator=self.separators[variant.name],
            )
            for variant in self.variants
            if variant.separator
            for family in variant.separation_tests
            for name in self.separation_sets("test", family)
        }

    @cached_property
    def systems(self) -> list[System]:
        """Fused systems bring their detector alone with them, to be compared with."""
        options, table = self.run.options, self.run.table
        repeats = options.repeats or (table.repeats if table else 1)
        systems = {
            (system.name, seed): system
            for variant in self.variants
            if variant.detector
            for seed in range(options.seed, options.seed + repeats)
            for system in self._systems(variant, seed)
        }
        return list(systems.values())

    def works(self, kind: type[W]) -> list[W]:
        """All work of exactly this kind that the results rest on."""
        found: dict[str, Work] = {}
        waiting: list[Work] = [*self.separators.values(), *self.estimates.values()]
        for system in self.systems:
            waiting += [system.detector, *system.scores.values(), *filter(None, [system.tuning])]
        while waiting:
            work = waiting.pop(0)
            if found.setdefault(work.key, work) is work:
                waiting += [each for each in work.inputs() if each.key not in found]
        return [work for work in found.values() if type(work) is kind]

    def _systems(self, variant: Variant, seed: int) -> Iterator[System]:
        assert variant.detector is not None
        # How it will be fine-tuned has no bearing on a detector's first training.
        plain = variant.detector.model_copy(update={"fine_tuning": None})
        alone, name = self.detector(variant, plain, seed), self._name_alone(variant)
        yield self._system(name, alone)
        for integration in variant.integrations:
            detector, separator = alone, self.separators[variant.name]
            if integration == "finetuned":
                tuning = variant.detector.fine_tuning or FineTuningConfig()
                config = plain.model_copy(update={"fine_tuning": tuning})
                longer = self.detector(variant, config, seed, first=alone)
                yield self._system(name + EXTRA_TRAINING, longer)
                detector = self.detector(variant, config, seed, integration, first=alone)
            elif integration != "late":
                detector = self.detector(variant, plain, seed, integration)
            fused = f"{variant.name or 'detector'} + {integration} fusion"
            yield self._system(fused, detector, integration, separator)

    def _system(
        self,
        name: str,
        detector: TrainedDetector,
        integration: Integration | None = None,
        separator: TrainedSeparator | None = None,
    ) -> System:
        scores = {
            each: Scores(
                root=self.run.dump / "scores",
                name=each,
                given=self.inputs(each, detector.config, separator),
                detector=detector,
            )
            for each in [*self.detection_sets("tuning"), *self.detection_sets("test")]
        }
        tuning = None
        if self.tuning_set:
            root, part = self.run.exp / "tuning", integration or "detector"
            tuning = Tuning(root=root, name=part, scores=scores[self.tuning_set])
        return System(name, integration, detector, separator, scores, tuning)

    def _name_alone(self, variant: Variant) -> str:
        if not variant.separator:
            return variant.name or "detector"
        # Rows that differ only in their separator share the detector alone.
        sharing = [each.name for each in self.variants if each.detector == variant.detector]
        detectors = sum(each.detector is not None for each in self.variants)
        return "detector" if len(sharing) == detectors else sharing[0]
