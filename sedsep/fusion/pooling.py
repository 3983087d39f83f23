"""Pooling one detector's scores on a mixture and on its separated sources."""

import numpy as np
from pydantic import Field, PositiveFloat

from sedsep.config import Config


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

    def fuse(self, scores: np.ndarray) -> np.ndarray:
        """`[clip, signal, frame, class]`, with the mixture first, to `[clip, frame, class]`."""
        mixture, sources = scores[:, 0], scores[:, 1:]
        if not self.uses_sources:
            return mixture
        pooled = power_mean(sources, self.p, np.full(sources.shape[1], 1 / sources.shape[1]))
        shares = np.array([1 - self.source_weight, self.source_weight])
        return power_mean(np.stack([mixture, pooled], axis=1), self.q, shares)


MIXTURE_ALONE = LateFusion(source_weight=0)


def power_mean(scores: np.ndarray, exponent: float, weights: np.ndarray) -> np.ndarray:
    """Pool probabilities along axis 1, by `weights` that sum to 1."""
    # Relative to the largest, because small scores underflow at large exponents.
    largest = scores.max(axis=1).clip(min=1e-30)
    powers = (scores / largest[:, None]) ** exponent
    return largest * np.einsum("cs...,s->c...", powers, weights.astype(scores.dtype)) ** (
        1 / exponent
    )
