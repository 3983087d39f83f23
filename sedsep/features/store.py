"""HDF5 stores: equally shaped rows, in a shard for each job that wrote them.

A shard never changes once it is in place, so it is opened without HDF5's locks, which many
network file systems lack.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import h5py
import numpy as np

from sedsep.errors import UserError
from sedsep.files import atomic, check_format
from sedsep.progress import progress

FORMAT_VERSION = 1
BATCH = 4


def shard_path(folder: Path, job: int, jobs: int) -> Path:
    return folder / f"{job}of{jobs}.h5"


def write_store(
    folder: Path,
    names: Iterable[str],
    compute: Callable[[np.ndarray], np.ndarray],
    job: int = 1,
    jobs: int = 1,
    batch_rows: int = BATCH,
) -> None:
    """Write share `job` of `jobs`. `compute` goes from row numbers to their values."""
    path, rows = shard_path(folder, job, jobs), list(names)
    batches = job_batches(len(rows), job, jobs, batch_rows)
    own_names = [rows[row] for batch in batches for row in batch]
    write_shard(path, own_names, map(compute, progress(batches, folder.name)))


def job_batches(rows: int, job: int, jobs: int, size: int = BATCH) -> list[np.ndarray]:
    """Jobs get whole batches, so that a row has the same neighbours however many jobs there are."""
    starts = np.array_split(np.arange(0, rows, size), jobs)[job - 1]
    return [np.arange(start, min(start + size, rows)) for start in starts]


def write_shard(path: Path, names: Sequence[str], blocks: Iterable[np.ndarray]) -> None:
    """Write `blocks` of `[row, ...]` one after another, a row for each name."""
    # Through a Python file, which turns a full disk into a plain OSError.
    with atomic(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.create_dataset("names", data=list(names), shape=len(names), dtype=h5py.string_dtype())
        row = 0
        for block in blocks:
            if row == 0:
                values = file.create_dataset("values", (len(names), *block.shape[1:]), block.dtype)
            values[row : row + len(block)] = block
            row += len(block)


class Store:
    """Reads rows from disk as they are asked for. Safe to hand to worker processes."""

    def __init__(self, folder: Path) -> None:
        self.paths = _complete_shards(folder)
        self._opened: tuple[int, list[h5py.Dataset]] = (0, [])
        shards = self._shards()
        self._starts = np.cumsum([0, *map(len, shards)])
        self.shape: tuple[int, ...] = (int(self._starts[-1]), *shards[0].shape[1:])
        self.dtype: np.dtype = shards[0].dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_opened": (0, [])}

    @property
    def bytes(self) -> int:
        return int(np.prod(self.shape)) * self.dtype.itemsize

    @property
    def names(self) -> list[str]:
        return [name for shard in self._shards() for name in shard.file["names"].asstr()[:]]

    def read(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        shards = self._shards()
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        holders = np.searchsorted(self._starts, rows, side="right") - 1
        for position, (row, holder) in enumerate(zip(rows, holders, strict=True)):
            values[position] = shards[holder][row - self._starts[holder]]
        return values

    def _shards(self) -> list[h5py.Dataset]:
        # HDF5 handles do not survive a fork.
        if self._opened[0] != os.getpid():
            files = map(_open, self.paths)
            self._opened = os.getpid(), [file["values"] for file in files if "values" in file]
        return self._opened[1]


def _complete_shards(folder: Path) -> list[Path]:
    """A complete set of shards. An interrupted run with another `--nj` may have left others."""
    for first in sorted(folder.glob("1of*.h5")):
        jobs = int(first.stem.removeprefix("1of"))
        paths = [shard_path(folder, job, jobs) for job in range(1, jobs + 1)]
        if all(path.exists() for path in paths):
            return paths
    raise UserError(f"{folder}: shards are missing. Delete the folder and run the recipe again.")


def _open(path: Path) -> h5py.File:
    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise UserError(f"{path}: {error}. Delete its folder and run the recipe again.") from None
    version = file.attrs.get("format_version")
    check_format(path, None if version is None else int(version), FORMAT_VERSION)
    return file
