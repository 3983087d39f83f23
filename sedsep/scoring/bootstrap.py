"""Percentile bootstrap intervals. A resampled set is a vector of clip weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sedsep.errors import UserError

Statistics = dict[str, np.ndarray]

CONFIDENCE = 0.95
DRAWS_AT_ONCE = 25
FEWEST_TO_RESAMPLE = 5
"""Fewer clips, recordings or groups give intervals that are far too narrow to be shown."""


class Difference(NamedTuple):
    value: float
    low: float
    high: float


class Result(ABC):
    """A system's metrics on a set of clips, which can be recomputed for any bootstrap sample."""

    @property
    @abstractmethod
    def names(self) -> Sequence[object]:
        """An identifier for each clip."""

    @property
    def groups(self) -> np.ndarray:
        """Each clip's group, numbered from 0. The clips of a group are drawn together."""
        return np.arange(len(self.names))

    @property
    def has_enough_to_resample(self) -> bool:
        return len(np.unique(self.groups)) >= FEWEST_TO_RESAMPLE

    @abstractmethod
    def statistics(self, weights: np.ndarray) -> Statistics:
        """Each metric for each row of `weights`, `[draw, clip]`; NaN where it is undefined."""

    def _official(self, metrics: dict[str, float]) -> dict[str, float]:
        """Extra metrics that follow the official scorers' conventions. They have no intervals."""
        return {}

    @cached_property
    def metrics(self) -> dict[str, float]:
        values = self.statistics(np.ones((1, len(self.names))))
        metrics = {key: value.item() for key, value in values.items() if np.isfinite(value).all()}
        return metrics | self._official(metrics)

    def intervals(self, draws: int = 1000, seed: int = 0) -> dict[str, tuple[float, float]]:
        """95% intervals. A single clip or group cannot be resampled, and has none."""
        return _bootstrap(self.statistics, self.groups, draws, seed)

    def difference(self, baseline: Self, draws: int = 1000, seed: int = 0) -> dict[str, Difference]:
        """This system minus `baseline`, with 95% intervals from a paired bootstrap."""
        if list(self.names) != list(baseline.names):
            raise UserError("two systems can be compared only on the same clips.")

        def differences(weights: np.ndarray) -> Statistics:
            ours, theirs = self.statistics(weights), baseline.statistics(weights)
            return {key: ours[key] - theirs[key] for key in ours if key in theirs}

        return {
            key: Difference(self.metrics[key] - baseline.metrics[key], *interval)
            for key, interval in _bootstrap(differences, self.groups, draws, seed).items()
        }


def _bootstrap(
    statistics: Callable[[np.ndarray], Statistics], groups: np.ndarray, draws: int, seed: int
) -> dict[str, tuple[float, float]]:
    count = groups.max(initial=0) + 1
    if count < 2 or draws < 1:
        return {}
    random = np.random.default_rng(seed)
    batches = []
    for done in range(0, draws, DRAWS_AT_ONCE):
        picks = random.integers(count, size=(min(DRAWS_AT_ONCE, draws - done), count))
        weights = np.array([np.bincount(row, minlength=count) for row in picks], float)
        batches.append(statistics(weights.take(groups, axis=1)))
    intervals = {}
    for key in batches[0]:
        values = np.concatenate([batch[key] for batch in batches])
        if len(values := values[np.isfinite(values)]):
            low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
            intervals[key] = float(low), float(high)
    return intervals
