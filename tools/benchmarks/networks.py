"""Training and inference. Each function gives the work of one side, for `timing.timed`.

Ours goes through the code that users run: the trainer from an HDF5 store, and `sedsep.load`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import plain
import soundfile
import torch

import sedsep
from sedsep.cli.startup import keep_freed_memory
from sedsep.config import load_config
from sedsep.detection.clips import FeatureSet
from sedsep.detection.config import DetectorConfig
from sedsep.detection.mean_teacher import MeanTeacher
from sedsep.features.store import Store, shard_path, write_shard
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.mixtures import Stems
from sedsep.separation.training import SeparatorTraining
from sedsep.training.devices import pick_device
from sedsep.training.loop import Trainer

CONF = Path(__file__).parents[2] / "egs/desed_fuss/conf"
RATE, SECONDS = 16000, 10
DEVICE = pick_device()


def noise(*shape: int) -> torch.Tensor:
    return 0.05 * torch.randn(*shape, RATE * SECONDS, generator=torch.manual_seed(0))


def pipeline(part: str, name: str, overrides: str = "") -> Pipeline:
    kind = DetectorConfig if part == "detector" else SeparatorConfig
    config = {part: load_config(kind, CONF / part / f"{name}.yaml", overrides)}
    shape = {"sample_rate": RATE, "clip_seconds": SECONDS}
    return Pipeline(Description(corpus="noise", classes=list("abcdefghij"), **shape, **config))


def stored(folder: Path, rows: torch.Tensor) -> Store:
    write_shard(shard_path(folder, 1, 1), [""] * len(rows), [rows.half().numpy()])
    return Store(folder)


def batch_size(name: str) -> int:
    """On a CPU, the plain multi-scale step takes 2 s and 0.5 GB for each clip."""
    return 8 if name != "dcase2021" and DEVICE.type == "cpu" else 48


def train_detector(folder: Path, name: str):
    keep_freed_memory()  # As the training commands do.
    part = batch_size(name) // 4
    batch = f"batch.strong={part} batch.weak={part} batch.unlabelled={2 * part}"
    detector = pipeline("detector", name, batch).detector
    store = stored(folder, detector.front_end(noise(48, 1)))
    durations = dict.fromkeys(map(str, range(48)), SECONDS)
    labels = pd.DataFrame(
        {"filename": list(durations), "onset": 1, "offset": 4, "event_label": "a"}
    )
    sets = [
        FeatureSet(durations, store, **kind) for kind in ({"events": labels}, {"tags": labels}, {})
    ]
    task = MeanTeacher(detector, sets, [], 0, DEVICE)
    return Trainer(task, detector.config.training, folder, 0, DEVICE).step


def plain_train_detector(folder: Path, name: str):
    return plain.mean_teacher_step(
        noise(batch_size(name)).to(DEVICE), multiscale=name != "dcase2021"
    )


def train_separator(folder: Path, batch: int):
    keep_freed_memory()
    separator = pipeline("separator", "paper", f"batch.clips={batch}").separator
    rows = np.arange(4 * batch)
    table = pd.DataFrame({"filename": rows // 4, "role": "other", "label": "", "row": rows})
    stems = Stems(table, stored(folder, noise(len(rows))))
    task = SeparatorTraining(separator, [stems], [], RATE, 0, DEVICE)
    return Trainer(task, separator.config.training, folder, 0, DEVICE).step


def plain_train_separator(folder: Path, batch: int):
    return plain.separator_step(noise(batch, 4).to(DEVICE))


def loaded(folder: Path, part: str, name: str):
    pipeline(part, name).save(folder / "model.safetensors")
    return sedsep.load(folder / "model.safetensors")


def detect(folder: Path, clips: int):
    """From files, the batched interface, so ours is charged for reading them too."""
    model = loaded(folder, "detector", "dcase2021")
    (audio := folder / "audio").mkdir()
    for index, clip in enumerate(noise(clips).numpy()):
        soundfile.write(audio / f"{index}.wav", clip, RATE, "FLOAT")
    return lambda: model.detect_files(audio)


def plain_detect(folder: Path, clips: int):
    model, audio = plain.Crnn().to(DEVICE).eval(), noise(clips)
    return lambda: plain.detect(model, audio.to(DEVICE))


def separate(folder: Path, clips: int):
    model, audio = loaded(folder, "separator", "paper"), noise(clips).numpy()
    return lambda: [model.separate(clip, RATE) for clip in audio]


def plain_separate(folder: Path, clips: int):
    model, audio = plain.AsteroidSeparator().to(DEVICE).eval(), noise(clips)
    return torch.no_grad()(lambda: [model(clip.to(DEVICE)).cpu() for clip in audio.split(1)])
