"""Running the code on a small made-up input, to tell whether an edit changed what it computes.

Probes run on the CPU in float32, so that any machine gets the same figures up to rounding.
"""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sedsep.detection.clips import FeatureSet
from sedsep.detection.mean_teacher import MeanTeacher
from sedsep.features.logmel import LogMel, LogMelConfig
from sedsep.features.store import Store, write_store
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.provenance import Figures
from sedsep.separation.class_examples import StemExamples
from sedsep.separation.class_separator import ClassSeparator
from sedsep.separation.class_training import ClassSeparatorTraining
from sedsep.separation.mixtures import Stems
from sedsep.separation.training import SeparatorTraining
from sedsep.training.optimizers import build_optimizer
from sedsep.training.task import Task

CPU = torch.device("cpu")
CLIPS, FRAMES, STEPS = 2, 16, 4


def probe_front_end(config: LogMelConfig, sample_rate: int) -> Figures:
    features = LogMel(config, sample_rate)(_chirps(1, config.window + 2 * config.hop))
    return {"features": features.mean(-2).flatten().tolist()}


def probe_training(description: Description) -> Callable[[], Figures]:
    """The probe gives the outputs, losses and gradients of a few steps, and one weight update."""

    @cache
    def probe() -> Figures:
        with torch.random.fork_rng(devices=[]), tempfile.TemporaryDirectory() as folder:
            torch.default_generator.manual_seed(0)
            figures = _training_figures(description, Path(folder))
        return {name: np.nan_to_num(values).tolist() for name, values in figures.items()}

    return probe


def _training_figures(description: Description, folder: Path) -> Figures:
    config = description.detector or description.separator
    assert config is not None
    build = _detector_task if description.detector else _separator_task
    task, run_network = build(description, folder)
    weights = [weight for weight in task.parameters() if weight.requires_grad]
    with torch.no_grad():
        # A layer that starts at zero would hide the layers before it.
        for weight in weights:
            weight.add_(_pattern(weight), alpha=0.01)
        task.eval()
        outputs = run_network().flatten()
        task.train()
    losses = []
    for step in range(STEPS):
        terms = torch.stack(list(task(step, (step + 0.5) / STEPS).values()))
        terms.sum().backward()
        losses += terms.tolist()
    gradients = [float((w.grad * _pattern(w)).sum()) for w in weights if w.grad is not None]
    before = torch.cat([weight.detach().flatten() for weight in weights])
    build_optimizer(task, config.training).step()
    update = torch.cat([weight.detach().flatten() for weight in weights]) - before
    return {
        "outputs": outputs[:: len(outputs) // 50 + 1].tolist(),
        "losses": losses,
        "gradients": sorted(gradients),
        "update": [float(update.double().norm())],
        "schedule": [config.training.rate(step, 100) for step in (1, 10, 50, 90)],
    }


def _detector_task(description: Description, folder: Path) -> tuple[Task, Callable[[], Tensor]]:
    config = description.detector
    assert config is not None
    batch = config.batch.model_copy(update={"strong": CLIPS, "weak": CLIPS})
    small = description.model_copy(update={"detector": config.model_copy(update={"batch": batch})})
    pipeline = Pipeline(small, for_training=True)
    detector = pipeline.detector
    assert detector is not None
    signals = 1 + (len(pipeline.separator.slots.kept) if pipeline.separator else 0)
    samples = max(FRAMES * config.frame_samples, 2 * config.features.window)
    features = detector.front_end(_chirps(CLIPS * signals, samples).view(CLIPS, signals, -1))
    seconds, names = samples / description.sample_rate, [str(clip) for clip in range(CLIPS)]
    write_store(folder, names, lambda rows: features.numpy()[rows])
    tags = pd.DataFrame({"filename": names[:1], "event_label": description.classes[0]})
    events = tags.assign(onset=0.3 * seconds, offset=0.7 * seconds)
    clips = dict.fromkeys(names, seconds), Store(folder)
    sets = [FeatureSet(*clips, events=events), FeatureSet(*clips, tags=tags)]
    task = MeanTeacher(detector, sets, [], 0, CPU)
    return task, lambda: detector(detector.scaler(features)).frames


def _separator_task(description: Description, folder: Path) -> tuple[Task, Callable[[], Tensor]]:
    config = description.separator
    assert config is not None
    batch = config.batch.model_copy(update={"clips": CLIPS})
    small = description.model_copy(update={"separator": config.model_copy(update={"batch": batch})})
    separator = Pipeline(small).separator
    assert separator is not None
    stems = _chirps(2 * CLIPS, max(FRAMES * config.stft.hop, 2 * config.stft.window))
    rows = np.arange(len(stems))
    write_store(folder, map(str, rows), lambda rows: stems.numpy()[rows])
    table = pd.DataFrame({"filename": rows // 2, "role": ["background", "other"] * CLIPS})
    train, rate = Stems(table.assign(label="", row=rows), Store(folder)), description.sample_rate
    task: Task
    if isinstance(separator, ClassSeparator):
        train.table.loc[1::2, "label"] = description.classes[0]
        examples = StemExamples(separator, [train], CPU)
        task = ClassSeparatorTraining(separator, [examples], CLIPS, [], rate, 0)
    else:
        task = SeparatorTraining(separator, [train], [], rate, 0, CPU)
    return task, lambda: separator(stems[:1])


def _chirps(count: int, samples: int) -> Tensor:
    """`[count, sample]`: each has its own speed, and swells over a floor of noise."""
    time, speeds = np.arange(samples) / samples, np.linspace(0.3, 1.4, count + 1)[1:, None]
    noise = np.random.RandomState(0).standard_normal((count, samples))
    return torch.from_numpy(0.2 * time * np.sin(speeds * samples * time**2) + 0.01 * noise).float()


def _pattern(weight: Tensor) -> Tensor:
    return torch.arange(weight.numel(), dtype=torch.float64).sin().view(weight.shape).to(weight)
