"""Stage 6: train the detector."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import torch

from sedsep.corpora.clip_set import ClipSet
from sedsep.detection.clips import FeatureSet
from sedsep.detection.config import DetectorConfig
from sedsep.detection.mean_teacher import MeanTeacher
from sedsep.features.pretrained import PretrainedEncoder
from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.commands import ClipSeconds, DumpFolder, Output, SampleRate, command
from sedsep.recipe.dump import Dump
from sedsep.recipe.experiment import Experiment, TrainSets, ValidSets, open_training_sets
from sedsep.recipe.mix import soundbank_table_of
from sedsep.recipe.mixers import recordings_mixer, soundbank_mixer
from sedsep.recipe.options import DetectorArgs, Retrain, Seed, StartFrom
from sedsep.recipe.presets import with_preset
from sedsep.recipe.training import train_experiment
from sedsep.recipe.variants import read_network_config
from sedsep.training.dynamic_mixing import DynamicMixer, Mixer
from sedsep.training.schedule import TrainingConfig
from sedsep.training.transfer import copy_weights

logger = logging.getLogger(__name__)

DetectorFile = Annotated[Path | DetectorConfig, "a YAML file, or a preset: quick or best"]
Soundbank = Annotated[Path | None, "sounds for dynamic mixing (default: the corpus's, if any)"]


@command
def train_detector(
    config: DetectorFile,
    train: TrainSets,
    valid: ValidSets = (),
    output: Output = Path("detector"),
    detector_args: DetectorArgs = "",
    soundbank: Soundbank = None,
    start_from: StartFrom = None,
    seed: Seed = 0,
    retrain: Retrain = False,
    sample_rate: SampleRate = None,
    clip_seconds: ClipSeconds = None,
    dump: DumpFolder = None,
) -> Path:
    """Train a detector on labelled sets, and leave it in `model.safetensors` in the output.

    The same call resumes an interrupted training. It returns the path of the model file.

    >>> path = sedsep.train_detector(
    ...     "conf/detector/quick.yaml", "data/train", "data/validation", "exp/mine"
    ... )
    >>> events = sedsep.load(path).detect("kitchen.wav")
    """
    start = TrainedModel.open(start_from, "detector") if start_from else None
    config = read_network_config(
        DetectorConfig, with_preset(config, "detector"), detector_args, start
    )
    sets = open_training_sets(train, valid, start, sample_rate, clip_seconds)
    stores = Dump(dump or output / "dump")
    sounds = soundbank_table_of(soundbank, sets[0][0], stores.root) if config.fresh else None
    experiment = Experiment(config, *sets, stores, seed, start, sounds)
    return train_experiment(experiment, output, build_mean_teacher, retrain)


def build_mean_teacher(
    experiment: Experiment, device: torch.device
) -> tuple[Pipeline, MeanTeacher, TrainingConfig]:
    config, pipeline = experiment.config, _build_pipeline(experiment)
    assert isinstance(config, DetectorConfig) and pipeline.detector is not None
    train, valid = ([each.open() for each in sets] for sets in experiment.detector_inputs)
    mixer, seed = _build_mixer(experiment, config, device), experiment.seed
    if config.fresh and config.fresh.replaces_weak and isinstance(mixer, DynamicMixer):
        train = _without_weak_mixtures(experiment.train, train)
    # The frozen networks stay outside the task, but run on its device.
    pipeline.separator = pipeline.separator and pipeline.separator.to(device)
    pipeline.pretrained = pipeline.pretrained and pipeline.pretrained.to(device)
    frozen = pipeline.signals, pipeline.pretrained_embeddings
    task = MeanTeacher(pipeline.detector, train, valid, seed, device, mixer, *frozen)
    if (start := experiment.start_from) and not (experiment.first or experiment.integration):
        # With another network, the copied weights would not give the starting model's scores.
        old, keys = start.description.detector, set(config.NETWORK_KEYS)
        if old and old.model_dump(include=keys) == config.model_dump(include=keys):
            task.keep_unheard_scores(start.description.classes, device)
    return pipeline, task, config.training


def _without_weak_mixtures(sets: Sequence[ClipSet], opened: list[FeatureSet]) -> list[FeatureSet]:
    kept = []
    for each, features in zip(sets, opened, strict=True):
        if each.is_mixed_from_soundbank and each.kind in ("weak", "unlabelled"):
            logger.info("Dynamic mixing takes the place of the set '%s'.", each.folder.name)
        else:
            kept.append(features)
    return kept


def _build_mixer(
    experiment: Experiment, config: DetectorConfig, device: torch.device
) -> Mixer | None:
    """It logs one line, which says where the strongly labelled clips come from."""
    strong = [each.data for each in experiment.train if each.kind == "strong"]
    if not strong:
        reason = "no training clips have timed labels"
    elif config.pretrained and not config.pretrained.allows_dynamic_mixing:
        reason = "it is slow with this pretrained model. `pretrained.fresh=on` allows it"
    elif mixer := soundbank_mixer(experiment, device):
        logger.info("Dynamic mixing: new clips are mixed from the soundbank at every step.")
        return mixer
    elif not config.remix:
        reason = "`remix` is off, and `fresh` is off or does not apply to this corpus"
    elif any(each.soft_events is not None for each in strong):
        reason = "`remix` cannot mix soft labels"
    else:
        logger.info("Dynamic mixing: the training recordings are remixed at every step.")
        return recordings_mixer(experiment, config.features.window, device)
    logger.info("No dynamic mixing: %s.", reason)
    return None


def _build_pipeline(experiment: Experiment) -> Pipeline:
    description, config, encoder = experiment.description, experiment.config, None
    if isinstance(config, DetectorConfig) and config.pretrained:
        encoder = PretrainedEncoder.load(experiment.dump.encoder(config.pretrained.model).result())
        description = description.model_copy(update={"pretrained": encoder.architecture})
    pipeline = Pipeline(description, for_training=True)
    pipeline.pretrained = encoder
    if experiment.separator:
        pipeline.separator = Pipeline.load(experiment.separator.path).separator
    if earlier := experiment.first or experiment.start_from:
        start = Pipeline.load(earlier.path)
        assert start.detector is not None and pipeline.detector is not None
        classes = start.description.classes, description.classes
        copy_weights(start.detector, pipeline.detector, *classes)
    return pipeline
