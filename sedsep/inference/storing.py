"""Running a model over the clips of a set, and storing its output."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from sedsep.features.store import write_store
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.windows import Windowing


def store_outputs(
    folder: Path,
    names: Iterable[str],
    compute: Callable[[np.ndarray], np.ndarray],
    pipeline: Pipeline,
    job: int,
    jobs: int,
) -> None:
    """As `write_store`, in batches that suit the pipeline's device and fit in its memory."""

    def compute_batch(rows: np.ndarray) -> np.ndarray:
        return np.stack(pipeline.within_memory(compute, rows))

    write_store(folder, names, compute_batch, job, jobs, Windowing(pipeline).batch_size)
