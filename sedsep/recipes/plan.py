"""All the work that a run calls for, derived from its options and `data/`.

Each stage builds the same plan and does its own part, so stages need pass nothing to each other.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from sedsep.config import validate
from sedsep.corpora.datadir import Use
from sedsep.errors import UserError
from sedsep.fusion.integration import Integration
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.recipes.run import Run
from sedsep.recipes.sets import PreparedSets
from sedsep.recipes.variants import Variant, read_variants
from sedsep.training.devices import forced_precision
from sedsep.work.base import Work
from sedsep.work.detecting import Inputs, Scores, TrainedDetector, TrainedIntegration
from sedsep.work.separating import Estimates, SourceFeatures, Sources, TrainedSeparator
from sedsep.work.stores import Features, Waveforms
from sedsep.work.training import ModelFile
from sedsep.work.tuning import Choices, Tuning

W = TypeVar("W", bound=Work)

TRAINING_USES: tuple[Use, ...] = ("train", "validation")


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
        return Choices.untuned(len(self.detector.description.classes), self.integration == "late")

    def choices(self) -> Choices:
        return self.tuning.choices() if self.tuning else self.untuned


class Plan(PreparedSets):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.variants = read_variants(run, self.corpus.origin == "full")

    @cached_property
    def separators(self) -> dict[str, TrainedSeparator]:
        """By the name of their variant."""
        return {each.name: self._separator(each) for each in self.variants if each.separator}

    @cached_property
    def estimates(self) -> dict[tuple[str, str], Estimates]:
        """By the names of their variant and of their test set."""
        return {
            (variant.name, name): Estimates(
                root=self.run.dump / "estimates",
                name=name,
                references=self._waveforms(name),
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
            for integration in (None, *variant.integrations)
            for seed in range(options.seed, options.seed + repeats)
            for system in [self._system(variant, integration, seed)]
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

    def _waveforms(self, name: str) -> Waveforms:
        return Waveforms(root=self.run.dump / "waveforms", name=name, audio=self.audio[name])

    def _separator(self, variant: Variant) -> TrainedSeparator:
        assert variant.separator is not None
        family = variant.separator.data
        train, validation = (
            tuple(map(self._waveforms, self.separation_sets(use, family))) for use in TRAINING_USES
        )
        if not train:
            raise UserError(
                f"{self.run.data} has no {family} mixtures to train the separator on. "
                "Stage 2 makes them: run from --stage 2 with the same options."
            )
        shared = self._training("separator", variant.files["separator"], self.run.options.seed)
        description = self._description(separator=variant.separator)
        return TrainedSeparator(
            description=description, train=train, validation=validation, **shared
        )

    def _system(self, variant: Variant, integration: Integration | None, seed: int) -> System:
        separator = self.separators[variant.name] if integration else None
        detector = self._detector(variant, None if integration == "late" else integration, seed)
        scores = {
            name: Scores(
                root=self.run.dump / "scores",
                name=name,
                given=self._inputs(variant, name, separator),
                detector=detector,
            )
            for name in [*self.detection_sets("tuning"), *self.detection_sets("test")]
        }
        tuning = None
        if self.tuning_set:
            root, part = self.run.exp / "tuning", integration or "detector"
            tuning = Tuning(root=root, name=part, scores=scores[self.tuning_set])
        name = self._system_name(variant, integration)
        return System(name, integration, detector, separator, scores, tuning)

    def _system_name(self, variant: Variant, integration: Integration | None) -> str:
        if integration:
            return f"{variant.name or 'detector'} + {integration} fusion"
        if not variant.separator:
            return variant.name or "detector"
        # Rows that differ only in their separator share the detector alone.
        sharing = [each.name for each in self.variants if each.detector == variant.detector]
        detectors = sum(each.detector is not None for each in self.variants)
        return "detector" if len(sharing) == detectors else sharing[0]

    def _detector(
        self, variant: Variant, integration: Integration | None, seed: int
    ) -> TrainedDetector:
        if all(self._kind(name) == "unlabelled" for name in self.detection_sets("train")):
            raise UserError(f"{self.run.data} has no labelled clips to train a detector on.")
        separator = self.separators[variant.name] if integration else None
        fields = self._training(integration or "detector", variant.files["detector"], seed)
        for use in TRAINING_USES:
            sets = self.detection_sets(use)
            fields[use] = tuple(self._inputs(variant, name, separator) for name in sets)
        if separator is None:
            return TrainedDetector(
                description=self._description(detector=variant.detector), **fields
            )
        description = self._description(
            detector=variant.detector, separator=variant.separator, integration=integration
        )
        return TrainedIntegration(description=description, separator=separator, **fields)

    def _inputs(self, variant: Variant, name: str, separator: TrainedSeparator | None) -> Inputs:
        assert variant.detector is not None
        dump, audio, config = self.run.dump, self.audio[name], variant.detector.features
        mixtures = Features(root=dump / "features", name=name, audio=audio, config=config)
        if separator is None:
            return Inputs(mixtures=mixtures)
        sources = Sources(root=dump / "sources", name=name, audio=audio, separator=separator)
        root = dump / "source_features"
        features = SourceFeatures(root=root, name=name, sources=sources, config=config)
        return Inputs(mixtures=mixtures, sources=features)

    def _description(self, **parts: Any) -> Description:
        shared = self.corpus.model_dump(include={"classes", "sample_rate", "clip_seconds"})
        return validate(Description, {"corpus": self.corpus.name} | shared | parts, "configuration")

    def _training(self, part: str, file: str, seed: int) -> dict[str, Any]:
        options = self.run.options
        return {
            "root": self.run.exp,
            "name": f"{part}_{options.tag or file}",
            "seed": seed,
            "processes": self.run.processes,
            "nodes": options.num_nodes,
            "precision": forced_precision(),
            "start_from": self._starts.get("separator" if part == "separator" else "detector"),
        }

    @cached_property
    def _starts(self) -> dict[str, ModelFile]:
        """The file of `--start-from`, for each part that it holds."""
        if not (path := self.run.options.start_from):
            return {}
        theirs = Pipeline.load(path).description
        if (rate := theirs.sample_rate) != self.corpus.sample_rate:
            raise UserError(f"{path} is for {rate} Hz. Set that sample_rate in conf/recipe.yaml.")
        contents = hashlib.sha256(path.read_bytes()).hexdigest()
        file = ModelFile(path=path.absolute(), contents=contents)
        return {part: file for part in ("detector", "separator") if getattr(theirs, part)}
