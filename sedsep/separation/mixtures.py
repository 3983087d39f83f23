"""Batches of references, gathered from stored stems into a task's slots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from sedsep.features.store import Store
from sedsep.separation.slots import Slots
from sedsep.training.batches import Rows
from sedsep.training.devices import to_device

ABSENT = -1


@dataclass(frozen=True)
class Stems:
    """A separation set. `table` has the columns filename, role, label and `row`, in `store`."""

    table: pd.DataFrame
    store: Store

    def by_clip(self, column: str) -> list[list]:
        clips: dict[str, list] = {}
        for filename, value in zip(self.table["filename"], self.table[column], strict=True):
            clips.setdefault(filename, []).append(value)
        return list(clips.values())


class Mixtures:
    """The clips of some sets.

    `rows` gives each stem's row in the stores, and `target_slots` the slot that it belongs in. Both
    are `[clip, stem]`, padded with `ABSENT`.
    """

    def __init__(self, sets: Sequence[Stems], slots: Slots, device: torch.device) -> None:
        self.slots = slots
        self.waveforms = Rows([stems.store for stems in sets], device)
        rows, target_slots, first = [], [], 0
        for stems in sets:
            rows += [[first + row for row in clip] for clip in stems.by_clip("row")]
            for roles, labels in zip(stems.by_clip("role"), stems.by_clip("label"), strict=True):
                target_slots.append(slots.place(zip(roles, labels, strict=True)))
            first += len(stems.store)
        self.rows, self.target_slots = _padded(rows), _padded(target_slots)
        self._columns = [column[column != ABSENT] for column in self.rows.T]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def stem_counts(self) -> np.ndarray:
        return (self.rows != ABSENT).sum(1)

    def references(self, clips: np.ndarray) -> Tensor:
        """`[clip, slot, sample]`, with zeros in unused slots."""
        rows = self.rows[clips]
        return self.gather(clips, self.waveforms[rows[rows != ABSENT]])

    def gather(self, clips: np.ndarray, stems: Tensor) -> Tensor:
        """Sum `[stem, sample]`, the stems of `clips` in order, into `[clip, slot, sample]`."""
        target_slots = self.target_slots[clips]
        targets = (target_slots + self.slots.count * np.arange(len(clips))[:, None])[
            target_slots != ABSENT
        ]
        slots = stems.new_zeros(len(clips) * self.slots.count, stems.size(1))
        slots.index_add_(0, to_device(targets, stems.device), stems)
        return slots.unflatten(0, (len(clips), -1))

    def stem_rows(self, clips: np.ndarray, remix: np.random.Generator | None) -> np.ndarray:
        """The rows of the clips' stems. With `remix`, the n-th stem is that of a random clip."""
        rows = self.rows[clips]
        if remix is None:
            return rows[rows != ABSENT]
        columns = [self._columns[column] for column in np.nonzero(rows != ABSENT)[1]]
        return np.array([remix.choice(column) for column in columns])


def with_class_roles(stems: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """A table of stems in which exactly those that are named after a class are the foreground."""
    return stems.assign(role=np.where(stems["label"].isin(classes), "foreground", "other"))


def _padded(lists: list[list[int]]) -> np.ndarray:
    table = np.full((len(lists), max(map(len, lists))), ABSENT)
    for row, values in zip(table, lists, strict=True):
        row[: len(values)] = values
    return table
