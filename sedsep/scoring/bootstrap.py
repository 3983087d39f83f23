"""Percentile bootstrap intervals over clips. A resampled set is a vector of clip weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sedsep.errors import UserError

Statistics = dict[str, np.ndarray]

CONFIDENCE = 0.95
DRAWS_AT_ONCE = 25


class Difference(NamedTuple):
    value: float
    low: float
    high: float


class Result(ABC):
    """Scores of a set of clips, which can be worked out again for any resampling of it."""

    @property
    @abstractmethod
    def names(self) -> Sequence[object]:
        """What identifies each clip."""

    @abstractmethod
    def statistics(self, weights: np.ndarray) -> Statistics:
        """Each metric for each row of `weights`, `[draw, clip]`; NaN where no clip bears on it."""

    def _official(self, metrics: dict[str, float]) -> dict[str, float]:
        """Further figures, by the official scorers' conventions, that have no interval."""
        return {}

    @cached_property
    def metrics(self) -> dict[str, float]:
        values = self.statistics(np.ones((1, len(self.names))))
        metrics = {key: value.item() for key, value in values.items() if np.isfinite(value).all()}
        return metrics | self._official(metrics)

    def intervals(self, draws: int = 1000, seed: int = 0) -> dict[str, tuple[float, float]]:
        """95% intervals. A single clip cannot be resampled, and has none."""
        return _bootstrap(self.statistics, len(self.names), draws, seed)

    def difference(self, baseline: Self, draws: int = 1000, seed: int = 0) -> dict[str, Difference]:
        """This system less `baseline`, with paired 95% intervals: both meet the same draws."""
        if list(self.names) != list(baseline.names):
            raise UserError("two systems can be compared only on the same clips.")

        def gaps(weights: np.ndarray) -> Statistics:
            ours, theirs = self.statistics(weights), baseline.statistics(weights)
            return {key: ours[key] - theirs[key] for key in ours if key in theirs}

        return {
            key: Difference(self.metrics[key] - baseline.metrics[key], *interval)
            for key, interval in _bootstrap(gaps, len(self.names), draws, seed).items()
        }


def _bootstrap(
    statistics: Callable[[np.ndarray], Statistics], clips: int, draws: int, seed: int
) -> dict[str, tuple[float, float]]:
    if clips < 2 or draws < 1:
        return {}
    random = np.random.default_rng(seed)
    batches = []
    for done in range(0, draws, DRAWS_AT_ONCE):
        picks = random.integers(clips, size=(min(DRAWS_AT_ONCE, draws - done), clips))
        weights = np.array([np.bincount(row, minlength=clips) for row in picks], float)
        batches.append(statistics(weights))
    intervals = {}
    for key in batches[0]:
        values = np.concatenate([batch[key] for batch in batches])
        if np.isfinite(values).any():
            low, high = np.nanquantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
            intervals[key] = float(low), float(high)
    return intervals
