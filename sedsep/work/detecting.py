"""Training a detector, with or without separated sources, and storing its scores."""

from typing import ClassVar

import numpy as np
import torch

from sedsep.detection.clips import FeatureSet
from sedsep.detection.config import DetectorConfig
from sedsep.detection.mean_teacher import MeanTeacher
from sedsep.inference.pipeline import Pipeline
from sedsep.training.devices import pick_device, to_device
from sedsep.training.schedule import TrainingConfig
from sedsep.training.task import Task
from sedsep.work.base import Identified
from sedsep.work.separating import SourceFeatures, TrainedSeparator
from sedsep.work.stores import Compute, Features, StoreWork
from sedsep.work.training import Training


class Inputs(Identified):
    """What a detector is given for one set."""

    mixtures: Features
    sources: SourceFeatures | None = None

    def open(self) -> FeatureSet:
        data_set = self.mixtures.audio.data.load()
        return FeatureSet(
            data_set.durations,
            self.mixtures.open(),
            self.sources.open() if self.sources else None,
            data_set.events,
            data_set.tags,
        )


class TrainedDetector(Training):
    stage: ClassVar[int] = 6

    train: tuple[Inputs, ...]
    validation: tuple[Inputs, ...]

    @property
    def config(self) -> DetectorConfig:
        assert self.description.detector is not None
        return self.description.detector

    def build_task(self, pipeline: Pipeline, device: torch.device) -> tuple[Task, TrainingConfig]:
        assert pipeline.detector is not None
        train, held_out = ([each.open() for each in sets] for sets in (self.train, self.validation))
        task = MeanTeacher(pipeline.detector, train, held_out, self.seed, device)
        return task, self.config.training


class TrainedIntegration(TrainedDetector):
    """Early or middle. The model file holds the frozen separator too."""

    stage: ClassVar[int] = 7

    separator: TrainedSeparator

    def build_task(self, pipeline: Pipeline, device: torch.device) -> tuple[Task, TrainingConfig]:
        pipeline.separator = Pipeline.load(self.separator.model).separator
        return super().build_task(pipeline, device)


class Scores(StoreWork):
    """Probabilities before fusion and post-processing, `[signal, frame, class]`."""

    stage: ClassVar[int] = 8

    given: Inputs
    detector: TrainedIntegration | TrainedDetector

    def prepare(self) -> tuple[list[str], Compute]:
        given, pipeline, device = self.given.open(), self.detector.load(), pick_device()
        stores = [store for store in (given.mixtures, given.sources) if store is not None]

        def score(rows: np.ndarray) -> np.ndarray:
            features = np.concatenate([store.read(rows) for store in stores], axis=1)
            return pipeline.signal_scores(to_device(features, device).float())

        return list(given.durations), score
