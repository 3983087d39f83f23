"""Counts for each clip and class, from which F1 follows for any weighting of the clips."""

from dataclasses import dataclass

import numpy as np

from sedsep.scoring.events import class_mean, ratio


@dataclass(frozen=True)
class Counts:
    """`true`, `detected` and `hits` are `[clip, class]`."""

    true: np.ndarray
    detected: np.ndarray
    hits: np.ndarray
    errors: np.ndarray | None = None
    """Substitutions, deletions and insertions, `[clip]`, where the metric defines them."""

    def statistics(self, name: str, weights: np.ndarray) -> dict[str, np.ndarray]:
        """A value for each row of `weights`, `[draw, clip]`. Means skip absent classes."""
        true, detected, hits = weights @ self.true, weights @ self.detected, weights @ self.hits
        pooled = _measures(true.sum(1), detected.sum(1), hits.sum(1))
        values = {}
        for measure, per_class in _measures(true, detected, hits).items():
            values[f"{name}_{measure}"] = class_mean(per_class, true > 0)
            values[f"{name}_{measure}_micro"] = pooled[measure]
        if self.errors is not None and self.true.any():
            values[f"{name}_error_rate"] = ratio(weights @ self.errors, true.sum(1))
        return values

    def per_class(self) -> dict[str, np.ndarray]:
        """Each class's `f1`, `precision` and `recall`."""
        return _measures(self.true.sum(0), self.detected.sum(0), self.hits.sum(0))

    def per_clip(self) -> np.ndarray:
        """Micro F1 of each clip: 1 where there is nothing to find and nothing was detected."""
        true, detected = self.true.sum(1), self.detected.sum(1)
        return np.where(true + detected > 0, f1(true, detected, self.hits.sum(1)), 1.0)

    def macro(self, counted: np.ndarray | bool = True) -> float:
        """Mean F1 over the classes that have true events and are `counted`."""
        return float(class_mean(self.per_class()["f1"], (self.true.sum(0) > 0) & counted))


def f1(true: np.ndarray, detected: np.ndarray, hits: np.ndarray) -> np.ndarray:
    return ratio(2 * hits, true + detected)


def _measures(true: np.ndarray, detected: np.ndarray, hits: np.ndarray) -> dict[str, np.ndarray]:
    """Precision is 0 where nothing was detected."""
    return {
        "f1": f1(true, detected, hits),
        "precision": ratio(hits, detected),
        "recall": ratio(hits, true),
    }
