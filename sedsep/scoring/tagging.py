"""Clip tagging: which classes a clip holds, wherever in it they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sedsep.scoring.counts import Counts
from sedsep.scoring.events import class_mean, ratio
from sedsep.scoring.sparse_counts import SparseCounts


def tagging_counts(true: np.ndarray, detected: np.ndarray) -> Counts:
    """From two boolean arrays `[clip, class]`."""
    return Counts(true.astype(float), detected.astype(float), (true & detected).astype(float))


@dataclass(frozen=True)
class Ranking:
    """Clips ranked by their `scores`, against boolean `true` tags. Both are `[clip, class]`."""

    true: np.ndarray
    scores: np.ndarray

    def average_precision(self, weights: np.ndarray) -> np.ndarray:
        """`[draw, class]`, for clip weights `[draw, clip]`. Tied clips share one threshold."""
        label, reached, found = self._thresholds
        first = label.searchsorted(label)

        def so_far(counts: np.ndarray) -> np.ndarray:
            totals = counts.cumsum(0)
            return totals - (totals - counts)[first]

        hits = found.weighted(weights)
        precision = ratio(so_far(hits), so_far(reached.weighted(weights)))
        by_class = SparseCounts(label, np.arange(len(label)), (self.true.shape[1], len(label)))
        return ratio(by_class.weighted((precision * hits).T).T, weights @ self.true)

    @cached_property
    def _thresholds(self) -> tuple[np.ndarray, SparseCounts, SparseCounts]:
        """Each class has a threshold at each score of its true clips, in falling order.

        Gives their classes, the clips that each is the first to reach, and the true ones of those.
        """
        rows, bounds = np.full(self.true.shape, -1), [0]
        for label, (true, scores) in enumerate(zip(self.true.T, self.scores.T, strict=True)):
            thresholds = np.unique(-scores[true])
            first = thresholds.searchsorted(-scores)
            rows[:, label] = np.where(first < len(thresholds), bounds[-1] + first, -1)
            bounds.append(bounds[-1] + len(thresholds))
        reached, found = (
            SparseCounts(rows[chosen], chosen.nonzero()[0], (bounds[-1], len(rows)))
            for chosen in (rows >= 0, self.true)
        )
        return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)), reached, found

    def mean_average_precision(self, weights: np.ndarray) -> np.ndarray:
        return class_mean(self.average_precision(weights), weights @ self.true > 0)


def tagging_metrics(true: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Macro F1 above 0.5, and mAP, of a model's own clip scores. Both are `[clip, class]`."""
    true = true.astype(bool)
    return {
        "tagging_f1": tagging_counts(true, scores > 0.5).macro(),
        "tagging_map": Ranking(true, scores).mean_average_precision(np.ones((1, len(true)))).item(),
    }
