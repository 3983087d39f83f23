"""All that decides a training. The planner names its folder by it, and the command trains by it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from sedsep.config import validate
from sedsep.corpora.check import NO_EVENTS, has_no_events
from sedsep.corpora.clip_set import ClipSet, open_sets
from sedsep.detection.config import DetectorConfig
from sedsep.errors import UserError
from sedsep.files import digest, file_digest
from sedsep.fusion.names import Integration
from sedsep.fusion.rules import rules_of
from sedsep.inference.pipeline import Description
from sedsep.inference.probe import probe_training
from sedsep.provenance import MODEL, Provenance
from sedsep.recipe.cache import Step, TrainedModel, key
from sedsep.recipe.commands import OneOrMore
from sedsep.recipe.dump import DetectorInputs, Dump
from sedsep.separation.class_sets import separated_classes
from sedsep.separation.config import SeparatorConfig
from sedsep.training.devices import forced_precision

TrainSets = Annotated[Sequence[Path], OneOrMore, "the sets to train on"]
ValidSets = Annotated[Sequence[Path], OneOrMore, "the sets that choose which weights are kept"]


@dataclass(frozen=True)
class Experiment:
    config: DetectorConfig | SeparatorConfig
    train: Sequence[ClipSet]
    valid: Sequence[ClipSet]
    dump: Dump
    seed: int = 0
    start_from: TrainedModel | None = None
    soundbank: Path | None = None
    """The table of the sounds for dynamic mixing."""
    integration: Integration | None = None
    separator: TrainedModel | None = None
    """The frozen separator whose sources the detector listens to."""
    first: TrainedModel | None = None
    """The detector that this one continues."""

    def __post_init__(self) -> None:
        is_separator = isinstance(self.config, SeparatorConfig)
        for each in (*self.train, *self.valid):
            is_remixable = self.knows_classes and each.kind == "strong"
            if (each.kind == "separation") != is_separator and not is_remixable:
                lack = "stems for a separator" if is_separator else "clips for a detector"
                raise UserError(
                    f"{each.folder} is a set of the kind '{each.kind}', without {lack}."
                )
        if all(each.kind == "unlabelled" for each in self.train):
            raise UserError("there are no labelled clips to train on.")
        if not is_separator and has_no_events([each.data for each in self.train]):
            raise UserError(f"{self.train[0].folder}: {NO_EVENTS}")
        for model in filter(None, [self.start_from, self.separator, self.first]):
            if (rate := model.description.sample_rate) != self.description.sample_rate:
                raise UserError(f"{model.path} is for {rate} Hz. Use that sample_rate here too.")
        if self.knows_classes and not self.description.classes:
            raise UserError("no two mixtures have a stem of the same name. Name stems by class.")

    @property
    def knows_classes(self) -> bool:
        return isinstance(self.config, SeparatorConfig) and self.config.knows_classes

    @cached_property
    def description(self) -> Description:
        corpus = self.train[0].corpus
        values = corpus.model_dump(include={"classes", "sample_rate", "clip_seconds", "channel"})
        values["corpus"] = corpus.name
        if self.knows_classes:
            values["classes"] = separated_classes(corpus, self.train)
        if isinstance(self.config, SeparatorConfig):
            return validate(Description, values | {"separator": self.config}, "configuration")
        values |= {
            "detector": self.config,
            "separator": self.separator and self.separator.description.separator,
            "integration": self.integration,
            "late_fusion": rules_of(self.integration).pooling,
        }
        return validate(Description, values, "configuration")

    @property
    def soundbank_share(self) -> float:
        """The share of the strongly labelled clips in a batch that are mixed from the soundbank."""
        if not self.soundbank:
            return 0.0
        # Clips that were not mixed from this soundbank hold sounds that it lacks.
        return 1.0 if self.train[0].corpus.origin == "soundbank" else 0.5

    @cached_property
    def detector_inputs(self) -> tuple[list[DetectorInputs], list[DetectorInputs]]:
        """Of the training sets, and of the validation sets."""
        config = self.config
        assert isinstance(config, DetectorConfig)

        def inputs(clips: ClipSet, is_replaced: bool = False) -> DetectorInputs:
            if is_replaced:
                return self.dump.detector_inputs(clips, config, None)._replace(embeddings=None)
            return self.dump.detector_inputs(clips, config, self.separator)

        # Dynamic mixtures replace the strong clips. They are separated and embedded as they are
        # mixed.
        train = [
            inputs(each, self.soundbank_share == 1 and each.kind == "strong") for each in self.train
        ]
        return train, [inputs(each) for each in self.valid]

    @cached_property
    def provenance(self) -> Provenance:
        sets = [*self.train, *self.valid]
        settings = key("Settings", description=self.description, seed=self.seed)
        return self.dump.provenance(
            sets,
            [self.start_from, self.separator, self.first],
            probe_training(self.description),
            configuration=digest([settings, self.soundbank and self.soundbank.name]),
            list_of_clips_or_labels=digest([len(self.train), *(s.tables_digest for s in sets)]),
        )

    def planned(self, exp: Path, name: str) -> TrainedModel:
        """The model that this experiment will leave in a folder of `exp`, and the step to it."""
        stores: list[Step]
        if isinstance(self.config, SeparatorConfig):
            both = self.train, self.valid
            stores = [self.dump.waveforms(s) for sets in both for s in sets if s.kind != "strong"]
            # Strongly labelled sets are read from their audio, but are named in the same way.
            keys = [[self.dump.waveforms(each).key for each in sets] for sets in both]
            stage, command, kind = 4, "train-separator", "TrainedSeparator"
        else:
            stores = [step for sets in self.detector_inputs for s in sets for step in s.steps]
            keys = [[each.key for each in sets] for sets in self.detector_inputs]
            stage, command, kind = 6, "train-detector", "TrainedDetector"
        if self.first or self.separator:
            stage, command, kind = 7, "fuse", "FineTuned" if self.first else "TrainedIntegration"
        start, sounds = self.start_from, self.soundbank
        digested = key(
            kind,
            description=self.description,
            seed=self.seed,
            precision=forced_precision(),
            start_from=start and key("ModelFile", contents=file_digest(start.path)),
            train=keys[0],
            validation=keys[1],
            soundbank=sounds and key("SoundbankTable", contents=sounds.stem.rpartition("_")[2]),
            separator=self.separator,
            first=self.first,
        )
        needs = stores + [each.step for each in (self.separator, self.first) if each and each.step]
        planned = stage, command, self._arguments(), exp, name, digested, needs
        step = Step(*planned, lambda: self.provenance, description=self.description)
        return TrainedModel(step.folder / MODEL, digested, self.description, step)

    def _arguments(self) -> dict[str, Any]:
        """Without those that are None, as each of the three commands lacks some of them."""
        arguments = {
            "config": self.config,
            "train": [each.folder for each in self.train],
            "valid": [each.folder for each in self.valid],
            "integration": self.integration,
            "separator": self.separator and self.separator.path,
            "detector": self.first and self.first.path,
            "start_from": self.start_from and self.start_from.path,
            "soundbank": self.soundbank,
            "seed": self.seed,
            "dump": self.dump.root,
        }
        return {name: value for name, value in arguments.items() if value is not None}


def open_training_sets(
    train: Sequence[Path],
    valid: Sequence[Path],
    model: TrainedModel | None,
    sample_rate: int | None = None,
    clip_seconds: float | None = None,
) -> tuple[list[ClipSet], list[ClipSet]]:
    """A `model` that the training builds on gives the default sample rate."""
    if not train:
        raise UserError("give at least one set to train on.")
    sample_rate = sample_rate or (model.description.sample_rate if model else None)
    sets = open_sets([*train, *valid], sample_rate, clip_seconds)
    training, validation = sets[: len(train)], sets[len(train) :]
    for each in validation:
        is_meant_for_both = {"train", "validation"} <= set(each.data.info.uses)
        if not is_meant_for_both and any(each.shares_clips_with(other) for other in training):
            raise UserError(f"{each.folder} has clips that are also trained on. Leave them out.")
    return training, validation
