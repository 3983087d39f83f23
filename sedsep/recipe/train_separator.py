"""Stage 4: train the separator."""

from pathlib import Path
from typing import Annotated

import torch

from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.commands import ClipSeconds, DumpFolder, Output, SampleRate, command
from sedsep.recipe.dump import Dump
from sedsep.recipe.experiment import Experiment, TrainSets, ValidSets, open_training_sets
from sedsep.recipe.options import Retrain, Seed, SeparatorArgs, StartFrom
from sedsep.recipe.presets import with_preset
from sedsep.recipe.training import train_experiment
from sedsep.recipe.variants import read_network_config
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.training import SeparatorTraining
from sedsep.training.schedule import TrainingConfig
from sedsep.training.task import Task
from sedsep.training.transfer import copy_weights


@command
def train_separator(
    config: Annotated[Path | SeparatorConfig, "a YAML file, or a preset: quick or best"],
    train: TrainSets,
    valid: ValidSets = (),
    output: Output = Path("separator"),
    separator_args: SeparatorArgs = "",
    start_from: StartFrom = None,
    seed: Seed = 0,
    retrain: Retrain = False,
    sample_rate: SampleRate = None,
    clip_seconds: ClipSeconds = None,
    dump: DumpFolder = None,
) -> Path:
    """Train a separator on sets with stems, and leave it in `model.safetensors` in the output.

    The same call resumes an interrupted training. It returns the path of the model file.

    >>> path = sedsep.train_separator(
    ...     "conf/separator/quick.yaml", "data/dry_train", "data/dry_validation", "exp/mine"
    ... )
    >>> sources = sedsep.load(path).separate("kitchen.wav")
    """
    start = TrainedModel.open(start_from, "separator") if start_from else None
    experiment = Experiment(
        read_network_config(
            SeparatorConfig, with_preset(config, "separator"), separator_args, start
        ),
        *open_training_sets(train, valid, start, sample_rate, clip_seconds),
        Dump(dump or output / "dump"),
        seed,
        start,
    )
    return train_experiment(experiment, output, _build, retrain)


def _build(experiment: Experiment, device: torch.device) -> tuple[Pipeline, Task, TrainingConfig]:
    pipeline, stems = Pipeline(experiment.description), experiment.dump.stems
    assert pipeline.separator is not None
    if experiment.start_from:
        start = Pipeline.load(experiment.start_from.path).separator
        assert start is not None
        copy_weights(start, pipeline.separator, (), ())
    train, valid = [*map(stems, experiment.train)], [*map(stems, experiment.valid)]
    rate = experiment.description.sample_rate
    task = SeparatorTraining(pipeline.separator, train, valid, rate, experiment.seed, device)
    return pipeline, task, experiment.config.training
