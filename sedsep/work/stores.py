"""Work that fills an HDF5 store from audio files."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import pandas as pd
import torch

from sedsep.audio.files import fit_length, read_audio
from sedsep.corpora.datadir import DataSet
from sedsep.features.logmel import LogMel, LogMelConfig
from sedsep.features.store import Store, shard_path, write_shard
from sedsep.progress import progress
from sedsep.separation.mixtures import Stems
from sedsep.training.devices import keep_freed_memory
from sedsep.work.base import Identified, SetReference, Work

Compute = Callable[[np.ndarray], np.ndarray]


class StoreWork(Work):
    sharded: ClassVar[bool] = True
    batch: ClassVar[int] = 4

    @abstractmethod
    def prepare(self) -> tuple[list[str], Compute]:
        """The names of the rows, and a function from row numbers to their values."""

    def run(self, job: int, jobs: int) -> None:
        path = shard_path(self.folder, job, jobs)
        if path.exists():
            return
        keep_freed_memory()
        names, compute = self.prepare()
        # Jobs get whole batches, so that a row has the same neighbours however many there are.
        starts = np.array_split(np.arange(0, len(names), self.batch), jobs)[job - 1]
        batches = [np.arange(start, min(start + self.batch, len(names))) for start in starts]
        own_names = [names[row] for rows in batches for row in rows]
        write_shard(path, own_names, map(compute, progress(batches, self.name)))

    def open(self) -> Store:
        return Store(self.folder)


class Audio(Identified):
    """A set's audio, as clips of one rate and length."""

    data: SetReference
    sample_rate: int
    samples: int

    def reader(self, table: pd.DataFrame) -> Compute:
        """From rows of a table of path, start and duration to `[row, sample]`."""
        spans = list(table[["path", "start", "duration"]].itertuples(index=False))

        def read(row: int) -> np.ndarray:
            path, start, duration = spans[row]
            return fit_length(read_audio(path, self.sample_rate, start, duration), self.samples)

        return lambda rows: np.stack([read(row) for row in rows])


class Features(StoreWork):
    """Each clip's log-mel features, `[1, frame, mel]`."""

    stage: ClassVar[int] = 3

    audio: Audio
    config: LogMelConfig

    def prepare(self) -> tuple[list[str], Compute]:
        clips = self.audio.data.load().clips
        read = self.audio.reader(clips)
        extract = log_mels(self.config, self.audio.sample_rate)
        return list(clips["filename"]), lambda rows: extract(read(rows)[:, None])


class Waveforms(StoreWork):
    """The stems of a separation set, `[sample]`. One that several mixtures share is stored once."""

    stage: ClassVar[int] = 3

    audio: Audio

    def prepare(self) -> tuple[list[str], Compute]:
        stems = _numbered_stems(self.audio.data.load()).drop_duplicates("row")
        read = self.audio.reader(stems)
        return list(stems["path"]), lambda rows: read(rows).astype(np.float16)

    def stems(self) -> Stems:
        return Stems(_numbered_stems(self.audio.data.load()), self.open())


def log_mels(config: LogMelConfig, sample_rate: int) -> Compute:
    front_end = LogMel(config, sample_rate)
    return lambda waveforms: front_end(torch.from_numpy(waveforms).float()).half().numpy()


def _numbered_stems(data_set: DataSet) -> pd.DataFrame:
    assert data_set.stems is not None
    stems = data_set.clips.drop(columns="path").merge(data_set.stems, on="filename")
    return stems.assign(row=stems.groupby(["path", "start"], sort=False).ngroup())
