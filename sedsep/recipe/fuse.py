"""Stage 7: train a detector that listens to separated sources. Late fusion needs no training."""

from pathlib import Path
from typing import Annotated

import torch

from sedsep.detection.config import DetectorConfig, FineTuningConfig
from sedsep.detection.mean_teacher import MeanTeacher
from sedsep.errors import UserError
from sedsep.fusion.names import Integration
from sedsep.fusion.rules import rules_of
from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.commands import DumpFolder, Output, command
from sedsep.recipe.dump import Dump
from sedsep.recipe.experiment import Experiment, TrainSets, ValidSets, open_training_sets
from sedsep.recipe.mix import soundbank_table_of
from sedsep.recipe.options import DetectorArgs, Retrain, Seed, StartFrom
from sedsep.recipe.train_detector import DetectorFile, Soundbank, build_mean_teacher
from sedsep.recipe.training import train_experiment
from sedsep.recipe.variants import read_network_config
from sedsep.training.schedule import TrainingConfig


@command
def fuse(
    config: DetectorFile,
    train: TrainSets,
    output: Output,
    valid: ValidSets = (),
    integration: Annotated[Integration | None, "early, middle or finetuned"] = None,
    separator: Annotated[Path | None, "the separator's model file"] = None,
    detector: Annotated[Path | None, "the model file that `finetuned` continues"] = None,
    detector_args: DetectorArgs = "",
    soundbank: Soundbank = None,
    start_from: StartFrom = None,
    seed: Seed = 0,
    retrain: Retrain = False,
    dump: DumpFolder = None,
) -> Path:
    """Train an integration, and leave it with its separator in `model.safetensors` in the output.

    With only --detector, it trains that as much further on mixtures, as a control for `finetuned`.
    """
    training = rules_of(integration).training if integration else "fine-tuning"
    if training == "none":
        raise UserError(f"{integration} fusion needs no training. Give `tune` a --separator.")
    if bool(separator) != bool(integration):
        raise UserError("give --integration together with --separator.")
    if bool(detector) != (training == "fine-tuning"):
        raise UserError("--detector goes with fine-tuning, which needs it, and with nothing else.")
    frozen = TrainedModel.open(separator, "separator") if separator else None
    first, start = (
        TrainedModel.open(path, "detector") if path else None for path in (detector, start_from)
    )
    config = read_network_config(DetectorConfig, config, detector_args, first or start)
    sets = open_training_sets(train, valid, first or frozen)
    stores = Dump(dump or output / "dump")
    sounds = soundbank_table_of(soundbank, sets[0][0], stores.root) if config.fresh else None
    experiment = Experiment(config, *sets, stores, seed, start, sounds, integration, frozen, first)
    return train_experiment(experiment, output, _build, retrain)


def _build(
    experiment: Experiment, device: torch.device
) -> tuple[Pipeline, MeanTeacher, TrainingConfig]:
    pipeline, task, schedule = build_mean_teacher(experiment, device)
    if experiment.first:
        fine_tuning = task.config.fine_tuning or FineTuningConfig()
        schedule = fine_tuning.schedule(schedule, task.steps_per_epoch)
    return pipeline, task, schedule
