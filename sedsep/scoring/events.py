"""Events as parallel arrays, and the searches that every detection metric shares."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Events:
    """Clips and labels are indices, times are seconds, and `point` numbers the operating point."""

    clip: np.ndarray
    label: np.ndarray
    onset: np.ndarray
    offset: np.ndarray
    point: np.ndarray

    def __len__(self) -> int:
        return len(self.clip)

    def __getitem__(self, rows: np.ndarray) -> "Events":
        return Events(*(getattr(self, column.name)[rows] for column in fields(self)))

    @cached_property
    def length(self) -> np.ndarray:
        return self.offset - self.onset

    def merged(self) -> "Events":
        """Join events of one class that overlap, and sort by point, clip, label and onset."""
        if not len(self):
            return self
        group = (self.point * (self.clip.max() + 1) + self.clip) * (self.label.max() + 1)
        group += self.label
        starts = keyed(group, self.onset)
        order = np.argsort(starts, kind="stable")
        reach = np.maximum.accumulate(keyed(group, self.offset)[order])
        is_first = np.append(True, starts[order[1:]] >= reach[:-1])
        return replace(self[order[is_first]], offset=reach.imag[np.roll(is_first, -1)])

    def per_clip(self, shape: tuple[int, int], amounts: np.ndarray | None = None) -> np.ndarray:
        """The number of events, or the sum of their `amounts`, as `[clip, class]`."""
        cells = self.clip * shape[1] + self.label
        return np.bincount(cells, amounts, shape[0] * shape[1]).reshape(shape).astype(float)


def keyed(group: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Exact sort keys for (group, time): NumPy orders complex numbers by their real part first."""
    keys = np.empty(len(group), complex)
    keys.real, keys.imag = group, time
    return keys


def expand(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair `(i, j)` with `starts[i] <= j < stops[i]`, as two arrays."""
    sizes = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts + sizes - np.cumsum(sizes))[owners]


def ratio(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    """The quotient, and 0 where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def class_mean(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The mean along the last axis of the values that are `counted`."""
    return ratio((values * counted).sum(-1), counted.sum(-1))
