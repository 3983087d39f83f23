"""The work that trains a variant's separator and detectors."""

import hashlib
from functools import cached_property
from typing import Any

from sedsep.config import validate
from sedsep.corpora.datadir import Use
from sedsep.detection.config import DetectorConfig
from sedsep.errors import UserError
from sedsep.fusion import Integration
from sedsep.fusion.late import LateFusion
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.recipe.stores import PlannedStores
from sedsep.recipe.variants import Variant
from sedsep.training.devices import forced_precision
from sedsep.work.detecting import FineTuned, TrainedDetector, TrainedIntegration
from sedsep.work.separating import TrainedSeparator
from sedsep.work.training import ModelFile

TRAINING_USES: tuple[Use, ...] = ("train", "validation")


class PlannedTrainings(PlannedStores):
    def separator(self, variant: Variant) -> TrainedSeparator:
        assert variant.separator is not None
        family = variant.separator.data
        train, validation = (
            tuple(map(self.waveforms, self.separation_sets(use, family))) for use in TRAINING_USES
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

    def detector(
        self,
        variant: Variant,
        config: DetectorConfig,
        seed: int,
        integration: Integration | None = None,
        first: TrainedDetector | None = None,
    ) -> TrainedDetector:
        if all(self._kind(name) == "unlabelled" for name in self.detection_sets("train")):
            raise UserError(f"{self.run.data} has no labelled clips to train a detector on.")
        separator = self.separator(variant) if integration else None
        part = integration or ("extra" if first else "detector")
        fields = self._training(part, variant.files["detector"], seed)
        fields["soundbank"] = self.soundbank(config.fresh)
        for use in TRAINING_USES:
            # Fresh clips take the place of the strong ones, and are separated as they are mixed.
            replaced = "strong" if use == "train" and fields["soundbank"] else None
            fields[use] = tuple(
                self.inputs(name, config, None if self._kind(name) == replaced else separator)
                for name in self.detection_sets(use)
            )
        fields["description"] = self._description(
            detector=config,
            separator=separator and separator.config,
            integration=integration,
            late_fusion=LateFusion.untuned(integration),
        )
        if first:
            return FineTuned(first=first, separator=separator, **fields)
        return (
            TrainedIntegration(separator=separator, **fields)
            if separator
            else TrainedDetector(**fields)
        )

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
