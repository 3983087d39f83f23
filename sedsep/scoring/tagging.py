"""Clip tagging: which classes a clip holds, wherever in it they are."""

from dataclasses import dataclass

import numpy as np

from sedsep.scoring.counts import Counts
from sedsep.scoring.events import class_mean, ratio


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
        values = np.zeros((len(weights), self.true.shape[1]))
        for label, (true, scores) in enumerate(zip(self.true.T, self.scores.T, strict=True)):
            order = np.argsort(-scores)
            ranked, positives = weights[:, order], np.flatnonzero(true[order])
            last_tie = np.searchsorted(-scores[order], -scores[order[positives]], "right") - 1
            hits = ranked[:, positives].cumsum(1)[:, positives.searchsorted(last_tie, "right") - 1]
            precision = ratio(hits, ranked.cumsum(1)[:, last_tie])
            values[:, label] = class_mean(precision, ranked[:, positives])
        return values

    def mean_average_precision(self, weights: np.ndarray) -> np.ndarray:
        return class_mean(self.average_precision(weights), weights @ self.true > 0)


def tagging_metrics(true: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Macro F1 above 0.5, and mAP, of a model's own clip scores. Both are `[clip, class]`."""
    true = true.astype(bool)
    return {
        "tagging_f1": tagging_counts(true, scores > 0.5).macro(),
        "tagging_map": Ranking(true, scores).mean_average_precision(np.ones((1, len(true)))).item(),
    }
