"""What stages 4, 6 and 7 share: training an experiment in its folder, and resuming it."""

import logging
from collections.abc import Callable
from pathlib import Path

import torch

from sedsep.files import write_json, write_text
from sedsep.inference.learnt_audio import attach_split, refuse_learnt_audio, split_of_training
from sedsep.inference.pipeline import Pipeline
from sedsep.provenance import DONE, MODEL, RECORD
from sedsep.recipe.experiment import Experiment
from sedsep.training import distributed
from sedsep.training.devices import pick_device
from sedsep.training.loop import Trainer, seed_torch
from sedsep.training.process import STOP, explaining_lack_of_memory, logging_to, stopping_at_signals
from sedsep.training.replacing import retrain_if_finished, set_aside
from sedsep.training.schedule import TrainingConfig
from sedsep.training.task import Task

logger = logging.getLogger(__name__)

Build = Callable[[Experiment, torch.device], tuple[Pipeline, Task, TrainingConfig]]
"""Gives the untrained model, a task that trains one of its networks, and the schedule."""


def train_experiment(experiment: Experiment, folder: Path, build: Build, retrain: bool) -> Path:
    """Returns the model file. At SIGUSR1 or SIGTERM, saves and exits to be run again."""
    with explaining_lack_of_memory():
        if distributed.is_first_process():
            _begin(experiment, folder, retrain)
        device = pick_device()
        with stopping_at_signals(folder), distributed.process_group(device), logging_to(folder):
            # All processes see the folder only after the first has put it in order.
            if distributed.gather((folder / DONE).exists())[0]:
                logger.info("Already trained: %s. --retrain true trains it again.", folder)
            else:
                _train(experiment, folder, build, device)
    return folder / MODEL


def _begin(experiment: Experiment, folder: Path, retrain: bool) -> None:
    if start := experiment.start_from:
        refuse_learnt_audio(start, lambda: split_of_training(experiment.train, experiment.valid))
    if retrain:
        retrain_if_finished(folder)
    has_begun = any((folder / name).exists() for name in (RECORD, MODEL, "checkpoint.safetensors"))
    if has_begun and (change := experiment.provenance.change_since(folder)):
        set_aside(folder, change)
    if not (folder / RECORD).exists():
        experiment.provenance.write(folder)
    write_text(folder / "config.yaml", experiment.config.to_yaml())


def _train(experiment: Experiment, folder: Path, build: Build, device: torch.device) -> None:
    seed_torch(device, experiment.seed)
    pipeline, task, schedule = build(experiment, device)
    trainer = Trainer(task, schedule, folder, experiment.seed, device)
    if trainer.run((folder / STOP).exists) and distributed.rank() == 0:
        trained = pipeline.detector or pipeline.separator
        assert trained is not None
        trained.load_state_dict(task.result().state_dict())
        sources = experiment.start_from, experiment.first, experiment.separator
        attach_split(pipeline, split_of_training(experiment.train, experiment.valid), sources)
        pipeline.save(folder / MODEL)
        write_json(folder / "history.json", trainer.state.history)
        write_text(folder / DONE, "")
        logger.info("Wrote %s", folder / MODEL)
