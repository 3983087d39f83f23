"""Peak memory of training on stores of the official corpora's size, and of ten times that.

The stores are sparse files, so they take almost no room on disk.
"""

import resource
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from main import alone
from networks import DEVICE, RATE, SECONDS, pipeline

from sedsep.detection.clips import FeatureSet
from sedsep.detection.mean_teacher import MeanTeacher
from sedsep.features.store import FORMAT_VERSION, Store, shard_path
from sedsep.separation.mixtures import Stems
from sedsep.separation.training import SeparatorTraining
from sedsep.training.loop import Trainer

STEPS = 3


def sparse_store(folder: Path, *shape: int) -> Store:
    folder.mkdir()
    with h5py.File(shard_path(folder, 1, 1), "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.create_dataset("values", shape, np.float16)[-1] = 1
    return Store(folder)


def detection(folder: Path, clips: int):
    sets = []
    for kind, share in {"events": 0.38, "tags": 0.06, "unlabelled": 0.56}.items():
        names = [f"{kind}{index}.wav" for index in range(round(clips * share))]
        labels = pd.DataFrame({"filename": names * 4, "onset": 1, "offset": 4, "event_label": "a"})
        store = sparse_store(folder / kind, len(names), 1, 626, 128)
        given = {} if kind == "unlabelled" else {kind: labels}
        sets.append(FeatureSet(dict.fromkeys(names, SECONDS), store, **given))
    return MeanTeacher(pipeline("detector", "dcase2021").detector, sets, [], 0, DEVICE)


def separation(folder: Path, mixtures: int):
    names = np.repeat(np.arange(mixtures), np.arange(mixtures) % 4 + 1).astype(str)
    table = pd.DataFrame(
        {"filename": names, "role": "other", "label": "", "row": range(len(names))}
    )
    stems = Stems(table, sparse_store(folder / "stems", len(names), RATE * SECONDS))
    return SeparatorTraining(pipeline("separator", "paper").separator, [stems], [], RATE, 0, DEVICE)


def measure(build, size: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        task = build(folder := Path(name), size)
        trainer = Trainer(task, task.config.training, folder, 0, DEVICE)
        for _ in range(STEPS):
            trainer.step()
        stored = sum(path.stat().st_size for path in folder.rglob("*.h5"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{build.__name__:11}{size:8,} clips, {stored / 1e9:4.0f} GB stored: {peak / 1e9:.2f} GB"


if __name__ == "__main__":
    for build, size in (detection, 26_000), (separation, 20_000):
        for factor in 1, 10:
            print(alone(measure, build, size * factor), flush=True)
