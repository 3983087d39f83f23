"""Which rows a step trains on, and getting them to the device."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sedsep.features.store import Store
from sedsep.training import distributed
from sedsep.training.devices import to_device

RESIDENT_BYTES_ON_CPU = 2**29


class Sampler:
    """Shuffled passes over `clips`. A batch depends only on the step, so resuming is exact.

    Ranks share a batch evenly, so their number must divide its size.
    """

    def __init__(self, clips: int, batch: int, seed: Sequence[int]) -> None:
        self.clips, self.seed = clips, tuple(seed)
        self.own_size, left_over = divmod(batch, distributed.world_size())
        assert not left_over
        self.steps_per_pass = max(clips // batch, 1)

    def batch(self, step: int) -> np.ndarray:
        first = (step * distributed.world_size() + distributed.rank()) * self.own_size
        # Drop a pass's last partial batch: one that spanned two passes could repeat a clip.
        length = min(self.steps_per_pass * self.own_size * distributed.world_size(), self.clips)
        places = (divmod(index, length) for index in range(first, first + self.own_size))
        return np.array([_order(self.clips, (*self.seed, turn))[at] for turn, at in places])


@lru_cache(maxsize=16)
def _order(clips: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(clips)


class Rows:
    """The rows of several stores: kept on the device if they fit, or else read for each batch."""

    def __init__(self, stores: Sequence[Store], device: torch.device) -> None:
        self.stores, self.device = stores, device
        self._starts = np.cumsum([0, *map(len, stores)])
        self._resident: Tensor | None = None
        # The kernel's page cache serves a CPU almost as well as a copy of our own.
        room = RESIDENT_BYTES_ON_CPU
        if device.type == "cuda":
            room = torch.cuda.mem_get_info(device)[0] // 4
        if sum(store.bytes for store in stores) <= room:
            self._resident = self._load()

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        if self._resident is None:
            return to_device(self._read(rows), self.device).float()
        return self._resident.index_select(0, to_device(rows, self.device)).float()

    def _read(self, rows: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), *self.stores[0].shape[1:]), self.stores[0].dtype)
        for store, start in zip(self.stores, self._starts, strict=False):
            held = (start <= rows) & (rows < start + len(store))
            values[held] = store.read(rows[held] - start)
        return values

    def _load(self) -> Tensor:
        first = torch.from_numpy(self._read(np.arange(1)))
        resident = first.new_empty(len(self), *first.shape[1:], device=self.device)
        for rows in np.array_split(np.arange(len(self)), math.ceil(len(self) / 64)):
            resident[rows[0] : rows[-1] + 1] = torch.from_numpy(self._read(rows))
        return resident
