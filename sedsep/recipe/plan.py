"""Which folders a run calls for, given its options and `data/`.

Each stage builds the same plan and fills its own folders, so stages pass nothing to each other.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.kinds import Family, Use
from sedsep.corpora.prepared import table_for_dynamic_mixing
from sedsep.corpora.split_records import prepared_split
from sedsep.corpora.whole import is_cut
from sedsep.detection.clips import KINDS
from sedsep.detection.config import DetectorConfig, FineTuningConfig
from sedsep.errors import UserError
from sedsep.fusion.names import Integration
from sedsep.fusion.rules import rules_of
from sedsep.fusion.tuning import TunedParameters
from sedsep.inference.learnt_audio import refuse_learnt_audio
from sedsep.provenance import code_digest
from sedsep.recipe.cache import Step, TrainedModel, key
from sedsep.recipe.dump import Dump
from sedsep.recipe.experiment import Experiment
from sedsep.recipe.run import Run
from sedsep.recipe.tune import read_tuning
from sedsep.recipe.variants import Variant, read_variants
from sedsep.report.wording import EXTRA_TRAINING
from sedsep.scoring.config import ScoringConfig
from sedsep.separation.class_sets import separated_classes, with_named_stems

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class System:
    """A way to detect events, trained with one seed."""

    name: str
    seed: int
    detector: TrainedModel
    integration: Integration | None = None
    separator: TrainedModel | None = None
    tuning: Step | None = None

    @cached_property
    def parameters(self) -> TunedParameters:
        if self.tuning is None:
            return TunedParameters.untuned(len(self.detector.description.classes), self.integration)
        self.tuning.require()
        return read_tuning(self.tuning.folder)


class Plan:
    def __init__(self, run: Run) -> None:
        self.run, self.sets, self.dump = run, run.open_sets(), Dump(run.dump)
        if run.start_from:
            refuse_learnt_audio(run.start_from, lambda: prepared_split(run.data))
        self.variants = read_variants(run, run.corpus.origin == "full")
        self.tuning_set = next(iter(self.detection_sets("tuning")), None)
        scoring = run.recipe.scoring
        self.own_scoring = None if scoring == ScoringConfig() else scoring
        """None for the default, which then stays out of the digests."""
        repeats = run.options.repeats or (run.table.repeats if run.table else 1)
        self.seeds = range(run.options.seed, run.options.seed + repeats)

    def steps(self, stage: int) -> list[Step]:
        """The steps of this stage that the results rest on."""
        results = [model.step for model in self.separators.values()]
        results += [self.dump.estimates(clips, model) for _, clips, model in self.separation_tests]
        results += [self.dump.stem_scores(clips, system.detector) for clips, system in self.bounds]
        for system in self.systems:
            models = system.detector, system.separator
            results += [system.detector.step, system.tuning]
            results += [self.dump.scores(each, *models) for each in self.detection_sets("test")]
        steps = {s.key: s for step in results if step for s in (*step.upstream, step)}
        return [step for step in steps.values() if step.stage == stage]

    def detection_sets(self, use: Use) -> list[ClipSet]:
        kinds = {"train": KINDS, "validation": ("strong", "weak")}
        return [each for each in self._sets(use) if each.kind in kinds.get(use, ("strong",))]

    def separation_sets(self, use: Use, family: Family) -> list[ClipSet]:
        separation = [each for each in self._sets(use) if each.kind == "separation"]
        return [each for each in separation if each.data.info.family == family]

    @cached_property
    def separators(self) -> dict[str, TrainedModel]:
        """By the name of their variant."""
        return {each.name: self._separator(each) for each in self.variants if each.separator}

    @cached_property
    def separation_tests(self) -> list[tuple[str, ClipSet, TrainedModel]]:
        """Each separator on each of its test sets, after the name of its variant."""
        tests = []
        for variant in filter(lambda each: each.separator, self.variants):
            model = self.separators[variant.name]
            sets = [s for f in variant.separation_tests for s in self.separation_sets("test", f)]
            if model.knows_classes:
                sets = with_named_stems([*self._stem_tests, *sets], model.description.classes)
            tests += [(variant.name, clips, model) for clips in sets]
        return tests

    @cached_property
    def bounds(self) -> list[tuple[ClipSet, System]]:
        """Each seed of the first detector, with each test set on whose true stems it is run."""
        first = [system for system in self.systems if system.name == self.systems[0].name]
        return [(clips, system) for clips in self._stem_tests for system in first]

    @property
    def _stem_tests(self) -> list[ClipSet]:
        return [s for s in self.detection_sets("test") if s.has_stems and not is_cut(s.data)]

    @cached_property
    def systems(self) -> list[System]:
        """Beside each fused system is its detector alone, to compare it with."""
        systems = {
            (system.name, seed): replace(system, tuning=self._tuning(system))
            for variant in self.variants
            if variant.detector
            for seed in self.seeds
            for system in self._systems(variant, seed)
        }
        return list(systems.values())

    def _sets(self, use: Use) -> list[ClipSet]:
        return [each for each in self.sets if use in each.data.info.uses and len(each.data.clips)]

    def _separator(self, variant: Variant) -> TrainedModel:
        config, start = variant.separator, self.run.start_from
        assert config is not None
        train, valid = (self.separation_sets(use, config.data) for use in ("train", "validation"))
        if config.knows_classes:
            train = self._class_sets("train", train, variant)
            valid = self._class_sets("validation", valid, variant)
        if not train and config.knows_classes:
            raise UserError(
                f"{self.run.data} has no strong labels, and no stems that are named after a class. "
                "A separator that knows the classes needs one or the other."
            )
        if not train:
            raise UserError(
                f"{self.run.data} has no {config.data} mixtures to train the separator on. "
                "Stage 2 makes them: run from --stage 2 with the same options."
            )
        sounds = table_for_dynamic_mixing(self.run.data, self.run.corpus) if config.fresh else None
        start = start if start and start.description.separator else None
        experiment = Experiment(
            config, train, valid, self.dump, self.run.options.seed, start, sounds
        )
        name = f"separator_{self.run.options.tag or variant.separator_file}"
        return experiment.planned(self.run.exp, name)

    def _class_sets(self, use: Use, stems: list[ClipSet], variant: Variant) -> list[ClipSet]:
        """Those from which a separator can learn the classes: strong labels, and named stems."""
        strong = [each for each in self._sets(use) if each.kind == "strong"]
        if not variant.needs_stems:
            return strong
        named = with_named_stems(stems, separated_classes(self.run.corpus, stems))
        if use == "train" and strong and stems and not named:
            _warn_of_unused_stems(stems[0].folder)
        return strong + named

    def _systems(self, variant: Variant, seed: int) -> Iterator[System]:
        assert variant.detector is not None
        # How it will be fine-tuned has no bearing on a detector's first training.
        plain = variant.detector.model_copy(update={"fine_tuning": None})
        if self.own_scoring:
            plain = plain.model_copy(update={"scoring": self.own_scoring.for_validation()})
        train = partial(self._detector, variant, seed)
        alone = System(self._name_alone(variant), seed, train("detector", plain))
        yield alone
        for integration in variant.integrations:
            detector, separator = alone.detector, self.separators[variant.name]
            training = rules_of(integration).training
            if training == "fine-tuning":
                schedule = variant.detector.fine_tuning or FineTuningConfig()
                config = plain.model_copy(update={"fine_tuning": schedule})
                control = train("extra", config, first=detector)
                yield System(alone.name + EXTRA_TRAINING, seed, control)
                detector = train(integration, config, integration, separator, detector)
            elif training == "from scratch":
                detector = train(integration, plain, integration, separator)
            name = f"{variant.name or 'detector'} + {integration} fusion"
            yield System(name, seed, detector, integration, separator)

    def _detector(
        self,
        variant: Variant,
        seed: int,
        prefix: str,
        config: DetectorConfig,
        integration: Integration | None = None,
        separator: TrainedModel | None = None,
        first: TrainedModel | None = None,
    ) -> TrainedModel:
        run, start = self.run, self.run.start_from
        sounds = table_for_dynamic_mixing(run.data, run.corpus) if config.fresh else None
        sets = self.detection_sets("train"), self.detection_sets("validation")
        start = start if start and start.description.detector else None
        experiment = Experiment(
            config, *sets, self.dump, seed, start, sounds, integration, separator, first
        )
        return experiment.planned(run.exp, f"{prefix}_{run.options.tag or variant.detector_file}")

    def _tuning(self, system: System) -> Step | None:
        if not (clips := self.tuning_set):
            return None
        detector, separator = models = system.detector, system.separator
        scores = self.dump.scores(clips, *models)
        arguments = {"model": detector.path, "separator": separator and separator.path}
        return Step(
            8,
            "tune",
            arguments
            | {"valid": clips.folder, "scoring": self.run.recipe.scoring, "dump": self.dump.root},
            self.run.exp / "tuning",
            system.integration or "detector",
            key("Tuning", scores=scores, scoring=self.own_scoring),
            [scores],
            # Tuning takes seconds, so any edit of its code redoes it.
            lambda: self.dump.provenance([clips], models, code=code_digest("scoring", "fusion")),
        )

    def _name_alone(self, variant: Variant) -> str:
        if not variant.separator:
            return variant.name or "detector"
        # Rows that differ only in their separator share the detector alone.
        sharing = [each.name for each in self.variants if each.detector == variant.detector]
        detectors = sum(each.detector is not None for each in self.variants)
        return "detector" if len(sharing) == detectors else sharing[0]


@cache
def _warn_of_unused_stems(folder: Path) -> None:
    """Only once, though each stage makes the plan."""
    logger.warning("%s: no stem has the name of a class, so the separator uses none.", folder)
