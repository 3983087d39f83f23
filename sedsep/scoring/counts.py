"""Counts for each clip and class, from which F1 follows for any weighting of the clips."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sedsep.scoring.events import class_mean, ratio

MEASURES = "f1", "precision", "recall"


@dataclass(frozen=True)
class Counts:
    """`true`, `detected` and `hits` are `[clip, class]`."""

    true: np.ndarray
    detected: np.ndarray
    hits: np.ndarray
    errors: np.ndarray | None = None
    """Substitutions, deletions and insertions, `[clip]`, where the metric defines them."""

    @cached_property
    def _table(self) -> np.ndarray:
        """The three counts side by side, each followed by its sum over the classes."""
        counts = self.true, self.detected, self.hits
        return np.column_stack([part for each in counts for part in (each, each.sum(1))])

    def statistics(self, name: str, weights: np.ndarray) -> dict[str, np.ndarray]:
        """A value for each row of `weights`, `[draw, clip]`. Means skip absent classes."""
        true, detected, hits = np.moveaxis(
            (weights @ self._table).reshape(len(weights), 3, -1), 1, 0
        )
        measures = _measures(true, detected, hits)
        means = class_mean(measures[..., :-1], true[:, :-1] > 0)
        values: dict[str, np.ndarray] = {}
        for measure, mean, pooled in zip(MEASURES, means, measures[..., -1], strict=True):
            values |= {f"{name}_{measure}": mean, f"{name}_{measure}_micro": pooled}
        if self.errors is not None and self.true.any():
            values[f"{name}_error_rate"] = ratio(weights @ self.errors, true[:, -1])
        return values

    def per_class(self) -> dict[str, np.ndarray]:
        """Each class's `f1`, `precision` and `recall`."""
        measures = _measures(self.true.sum(0), self.detected.sum(0), self.hits.sum(0))
        return dict(zip(MEASURES, measures, strict=True))

    def per_clip(self) -> np.ndarray:
        """Micro F1 of each clip: 1 where there is nothing to find and nothing was detected."""
        true, detected = self.true.sum(1), self.detected.sum(1)
        return np.where(true + detected > 0, f1(true, detected, self.hits.sum(1)), 1.0)

    def macro(self, counted: np.ndarray | bool = True) -> float:
        """Mean F1 over the classes that have true events and are `counted`."""
        return float(class_mean(self.per_class()["f1"], (self.true.sum(0) > 0) & counted))


def f1(true: np.ndarray, detected: np.ndarray, hits: np.ndarray) -> np.ndarray:
    return ratio(2 * hits, true + detected)


def _measures(true: np.ndarray, detected: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """`MEASURES`, along a new first axis. Precision is 0 where nothing was detected."""
    return ratio(hits, np.array([(true + detected) / 2, detected, true]))
