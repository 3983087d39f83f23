"""Pooling one detector's scores on a mixture and on its separated sources."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from pydantic import Field, PositiveFloat

from sedsep.config import Config

Scores = Any
"""A NumPy array in tuning, and a tensor in a model, which may then be exported."""


class LateFusion(Config):
    """Equations 1 and 2 of Turpault et al., whose defaults these are."""

    p: PositiveFloat = 1.0
    """Pools the sources: their mean at 1, towards their maximum as it grows."""
    q: PositiveFloat = 1.0
    """Pools the mixture with the pooled sources."""
    source_weight: float = Field(default=0.5, ge=0, le=1)
    """The sources' share in that pool."""

    @property
    def uses_sources(self) -> bool:
        return self.source_weight > 0

    def fuse(self, scores: Scores) -> Scores:
        """`[clip, signal, frame, class]`, with the mixture first, to `[clip, frame, class]`."""
        mixture, *sources = (scores[:, signal] for signal in range(scores.shape[1]))
        if not self.uses_sources:
            return mixture
        pooled = power_mean(sources, self.p, [1 / len(sources)] * len(sources))
        return power_mean([mixture, pooled], self.q, [1 - self.source_weight, self.source_weight])


MIXTURE_ALONE = LateFusion(source_weight=0)


def power_mean(scores: Sequence[Scores], exponent: float, weights: Sequence[float]) -> Scores:
    """Pool arrays of probabilities, by `weights` that sum to 1."""
    # Relative to the largest, because small scores underflow at large exponents.
    largest = reduce(lambda one, other: one.clip(min=other), scores).clip(min=1e-30)
    pairs = zip(scores, weights, strict=True)
    mean = sum(weight * (each / largest) ** exponent for each, weight in pairs)
    return largest * mean ** (1 / exponent)
