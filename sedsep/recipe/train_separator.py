"""Stage 4: train the separator."""

import logging
from pathlib import Path
from typing import Annotated

import torch

from sedsep.errors import UserError
from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.commands import ClipSeconds, DumpFolder, Output, SampleRate, command
from sedsep.recipe.dump import Dump
from sedsep.recipe.experiment import Experiment, TrainSets, ValidSets, open_training_sets
from sedsep.recipe.mix import soundbank_table_of
from sedsep.recipe.mixers import recordings_mixer, soundbank_mixer
from sedsep.recipe.options import Retrain, Seed, SeparatorArgs, StartFrom
from sedsep.recipe.presets import with_preset
from sedsep.recipe.train_detector import Soundbank
from sedsep.recipe.training import train_experiment
from sedsep.recipe.variants import read_network_config
from sedsep.separation.class_examples import ExampleSource, MixedExamples, StemExamples
from sedsep.separation.class_separator import ClassSeparator
from sedsep.separation.class_sets import with_named_stems
from sedsep.separation.class_training import ClassSeparatorTraining
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.training import SeparatorTraining
from sedsep.training.schedule import TrainingConfig
from sedsep.training.task import Task
from sedsep.training.transfer import copy_weights

logger = logging.getLogger(__name__)


@command
def train_separator(
    config: Annotated[Path | SeparatorConfig, "a YAML file, or a preset: quick, best or named"],
    train: TrainSets,
    valid: ValidSets = (),
    output: Output = Path("separator"),
    separator_args: SeparatorArgs = "",
    soundbank: Soundbank = None,
    start_from: StartFrom = None,
    seed: Seed = 0,
    retrain: Retrain = False,
    sample_rate: SampleRate = None,
    clip_seconds: ClipSeconds = None,
    dump: DumpFolder = None,
) -> Path:
    """Train a separator on sets with stems, and leave it in `model.safetensors` in the output.

    One that knows the classes also trains on strongly labelled sets, by dynamic mixing.
    The same call resumes an interrupted training. It returns the path of the model file.

    >>> path = sedsep.train_separator(
    ...     "conf/separator/quick.yaml", "data/dry_train", "data/dry_validation", "exp/mine"
    ... )
    >>> sources = sedsep.load(path).separate("kitchen.wav")
    """
    start = TrainedModel.open(start_from, "separator") if start_from else None
    config = read_network_config(
        SeparatorConfig, with_preset(config, "separator"), separator_args, start
    )
    sets = open_training_sets(train, valid, start, sample_rate, clip_seconds)
    stores = Dump(dump or output / "dump")
    sounds = soundbank_table_of(soundbank, sets[0][0], stores.root) if config.fresh else None
    experiment = Experiment(config, *sets, stores, seed, start, sounds)
    return train_experiment(experiment, output, _build, retrain)


def _build(experiment: Experiment, device: torch.device) -> tuple[Pipeline, Task, TrainingConfig]:
    pipeline, stems = Pipeline(experiment.description), experiment.dump.stems
    assert pipeline.separator is not None
    if experiment.start_from:
        start = Pipeline.load(experiment.start_from.path).separator
        assert start is not None
        copy_weights(start, pipeline.separator, (), ())
    separator, rate, seed = pipeline.separator, experiment.description.sample_rate, experiment.seed
    task: Task
    if isinstance(separator, ClassSeparator):
        clips = sum(len(each.data.clips) for each in experiment.train)
        sources = _example_sources(experiment, separator, device)
        task = ClassSeparatorTraining(separator, sources, clips, experiment.valid, rate, seed)
    else:
        train, valid = [*map(stems, experiment.train)], [*map(stems, experiment.valid)]
        task = SeparatorTraining(separator, train, valid, rate, seed, device)
    return pipeline, task, experiment.config.training


def _example_sources(
    experiment: Experiment, separator: ClassSeparator, device: torch.device
) -> list[ExampleSource]:
    sources: dict[str, ExampleSource] = {}
    if mixer := soundbank_mixer(experiment, device):
        sources["the soundbank"] = MixedExamples(separator, mixer)
    window = separator.config.stft.window
    if experiment.soundbank_share < 1 and (remixer := recordings_mixer(experiment, window, device)):
        sources["the labelled recordings"] = MixedExamples(separator, remixer)
    stems = [each for each in experiment.train if each.kind == "separation"]
    if named := with_named_stems(stems, experiment.description.classes):
        sources["stems"] = StemExamples(separator, [*map(experiment.dump.stems, named)], device)
    if not sources:
        raise UserError(
            "nothing to learn the classes from. That takes `fresh` and a soundbank, `remix` and "
            "strong labels, or stems that are named after the classes."
        )
    logger.info("The separator learns the classes from %s.", " and ".join(sources))
    return list(sources.values())
