"""What stages 4, 6 and 7 share: training an experiment in its folder, and resuming it."""

import itertools
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from sedsep.errors import UserError
from sedsep.files import write_json, write_text
from sedsep.inference.pipeline import Pipeline
from sedsep.jobs import REQUEUE_STATUS
from sedsep.recipe.cache import MODEL
from sedsep.recipe.experiment import Experiment
from sedsep.recipe.provenance import DONE, RECORD
from sedsep.recipe.split_history import attach_split, refuse_learnt_audio, split_of_training
from sedsep.training import distributed
from sedsep.training.devices import pick_device
from sedsep.training.loop import Trainer, seed_torch
from sedsep.training.schedule import TrainingConfig
from sedsep.training.task import Task

logger = logging.getLogger(__name__)

Build = Callable[[Experiment, torch.device], tuple[Pipeline, Task, TrainingConfig]]
"""Gives the untrained model, a task that trains one of its networks, and the schedule."""

STOP = ".stop"
"""A file asks training to stop, since it reaches every process of every node."""
# The record is moved last, so that a run that is killed meanwhile moves the rest next time.
FILES = (
    DONE,
    MODEL,
    "checkpoint.*",
    "history.json",
    "config.yaml",
    "train.log",
    "events.*",
    RECORD,
)


def train_experiment(experiment: Experiment, folder: Path, build: Build, retrain: bool) -> Path:
    """Returns the model file. At SIGUSR1 or SIGTERM, saves and exits to be run again."""
    with _memory_explained():
        if distributed.is_first_process():
            _begin(experiment, folder, retrain)
        device = pick_device()
        with stopping_at_signals(folder), distributed.process_group(device), _logging(folder):
            # All processes see the folder only after the first has put it in order.
            if distributed.gather((folder / DONE).exists())[0]:
                logger.info("Already trained: %s. --retrain true trains it again.", folder)
            else:
                _train(experiment, folder, build, device)
    return folder / MODEL


def retrain_if_finished(folder: Path) -> None:
    """An unfinished training is resumed, so that the same command can follow an interruption."""
    if (folder / DONE).exists():
        _set_aside(folder, "--retrain true asks for it")


def _set_aside(folder: Path, reason: str) -> None:
    """Move an experiment's files into `replaced/`, so that it starts anew and nothing is lost."""
    if files := [path for pattern in FILES for path in folder.glob(pattern)]:
        places = (folder / "replaced" / str(number) for number in itertools.count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        for path in files:
            path.rename(place / path.name)
        logger.warning("Training again: %s. The earlier experiment is in %s.", reason, place)


def _begin(experiment: Experiment, folder: Path, retrain: bool) -> None:
    if start := experiment.start_from:
        refuse_learnt_audio(start, lambda: split_of_training(experiment.train, experiment.valid))
    if retrain:
        retrain_if_finished(folder)
    has_begun = any((folder / name).exists() for name in (RECORD, MODEL, "checkpoint.safetensors"))
    if has_begun and (change := experiment.provenance.change_since(folder)):
        _set_aside(folder, change)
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


@contextmanager
def stopping_at_signals(folder: Path) -> Iterator[None]:
    """Turn a scheduler's warning into the stop file, and a stop into the status that requeues."""
    stop, is_worker = folder / STOP, distributed.is_worker()
    folder.mkdir(parents=True, exist_ok=True)
    if not is_worker:
        stop.unlink(missing_ok=True)
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGUSR1, signal.SIGTERM) if is_main_thread else ()
    before = [signal.signal(number, lambda *_: stop.touch()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
    if not is_worker and stop.exists() and not (folder / DONE).exists():
        logger.info("Saved %s. The same command resumes from here.", folder)
        raise SystemExit(REQUEUE_STATUS)


@contextmanager
def _logging(folder: Path) -> Iterator[None]:
    """The first process also logs to `train.log`, and the others only warn."""
    package = logging.getLogger("sedsep")
    level = package.level
    package.setLevel(logging.WARNING if distributed.rank() else logging.INFO)
    handler = logging.FileHandler(folder / "train.log", encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    package.addHandler(handler)
    try:
        yield
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        handler.close()


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        lacking = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not lacking and "can't allocate memory" not in str(error):
            raise
        raise UserError(
            "training ran out of memory; the last checkpoint is untouched. Ask for more memory or "
            "more GPUs, which share each batch, or lower the sizes under `batch`."
        ) from None
