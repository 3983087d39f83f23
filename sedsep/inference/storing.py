"""Running a model over the clips of a set, and storing its output."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from sedsep.features.store import write_store
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.windows import Windowing
from sedsep.training.devices import spare_cores

MAX_READING_THREADS = 4

ByRows = Callable[[np.ndarray], np.ndarray]
"""A function from row numbers to their values."""


def store_outputs(
    folder: Path, names: Iterable[str], compute: ByRows, pipeline: Pipeline, job: int, jobs: int
) -> None:
    """As `write_store`, in batches that suit the pipeline's device and fit in its memory."""

    def compute_batch(rows: np.ndarray) -> np.ndarray:
        return np.stack(pipeline.within_memory(compute, rows))

    write_store(folder, names, compute_batch, job, jobs, Windowing(pipeline).batch_size)


def on_spare_cores(read: ByRows, device: torch.device) -> ByRows:
    """Have `read` decode a batch's files side by side, if `device` leaves cores for that."""
    if not (spare := spare_cores(device)):
        return read
    readers = ThreadPoolExecutor(min(1 + spare, MAX_READING_THREADS))
    return lambda rows: np.concatenate(list(readers.map(read, rows[:, None])))
