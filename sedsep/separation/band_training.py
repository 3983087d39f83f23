"""Training band masks without waveforms.

The powers of independent sounds add up on average. So stems are mixed as powers in mel bands, and
the loss is what the masks would give on average over the stems' phases. A step then needs no STFT.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sedsep.separation.loss import ACTIVE_THRESHOLD, EPSILON, INACTIVE_THRESHOLD, best_order
from sedsep.separation.separator import Separator
from sedsep.training.batches import Rows

KEPT_BYTES = 2**29
LOUDNESS_EXPONENT = 0.3
"""A point of the spectrogram counts by its power to this exponent, roughly as loudness grows."""
CROSS_ENTROPY_WEIGHT = 50.0
"""Decibels of loss for each nat. This term tells every point where it belongs from the start."""
TINY = 1e-12


class BandMagnitudes:
    """The band magnitudes of stored stems. They are kept once computed, while there is room."""

    def __init__(self, waveforms: Rows, separator: Separator) -> None:
        self.waveforms, self.separator = waveforms, separator
        self._kept: dict[int, Tensor] = {}

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        """`[stem, frame, band]`."""
        return torch.stack([self._of_stem(row) for row in rows]).float()

    def _of_stem(self, row: int) -> Tensor:
        if (magnitudes := self._kept.get(row)) is None:
            assert self.separator.bands is not None
            spectra = self.separator.stft(self.waveforms[np.array([row])])
            magnitudes = self.separator.bands.powers(spectra)[0].sqrt().bfloat16()
            if (len(self._kept) + 1) * magnitudes.nbytes <= KEPT_BYTES:
                self._kept[row] = magnitudes
        return magnitudes


def band_loss(
    powers: Tensor, log_masks: Tensor, permuted: Sequence[range], inactive_weight: float
) -> dict[str, Tensor]:
    """The mean loss in decibels, as two terms: that of the active and of the silent references.

    The references' `powers` and the `log_masks` are `[batch, slot, frame, band]`. Slots are matched
    within each range of `permuted`.
    """
    with torch.autocast(powers.device.type, enabled=False):
        powers, log_masks = powers.flatten(2), log_masks.flatten(2)
        masks, mixture = log_masks.exp(), powers.sum(1, keepdim=True)
        # These three broadcast to `[batch, reference, estimate]`.
        energies = powers.sum(2, keepdim=True)
        estimated = (masks.square() @ mixture.mT).mT
        products = (masks @ powers.mT).mT
        active = _distortion(energies, estimated, products)
        active = active + CROSS_ENTROPY_WEIGHT * _cross_entropies(powers, mixture, log_masks)
    floor = INACTIVE_THRESHOLD * energies.sum(1, keepdim=True)
    inactive = inactive_weight * 10 * torch.log10(estimated + floor + EPSILON)
    is_active = energies > 0
    costs = torch.where(is_active, active, inactive)
    losses = costs.gather(2, best_order(costs.detach(), permuted).unsqueeze(2))
    return {"active": (losses * is_active).mean(), "inactive": (losses * ~is_active).mean()}


def mask_targets(powers: Tensor, mixture: Tensor) -> Tensor:
    """The ideal ratio masks, `[batch, slot, point]`, weighted by the loudness of each point.

    The weights of a mixture's points sum to 1. Its power must be above 0 everywhere.
    """
    loudness = mixture.log().mul_(LOUDNESS_EXPONENT).exp_()
    return powers * (loudness / loudness.sum(2, keepdim=True) / mixture)


def _distortion(energies: Tensor, estimated: Tensor, products: Tensor) -> Tensor:
    """Minus the mean of SNR and SI-SNR. By SNR alone, masks soon give up on quiet sources."""
    errors = (energies - 2 * products + estimated).clamp_min(0) / (energies + EPSILON)
    explained = products.square() / (energies * estimated).clamp_min(1e-20)
    unexplained = (1 - explained).clamp_min(0) + ACTIVE_THRESHOLD
    return 5 * ((errors + ACTIVE_THRESHOLD).log10() + (unexplained / (explained + 1e-6)).log10())


def _cross_entropies(powers: Tensor, mixture: Tensor, log_masks: Tensor) -> Tensor:
    """`[batch, reference, estimate]`: between the ideal ratio masks and the estimated ones."""
    targets = mask_targets(powers, mixture + TINY)
    # A source counts by the square root of its share, so that brief ones are not overlooked.
    shares = targets.sum(2, keepdim=True)
    return -(log_masks @ targets.mT).mT / (shares + 1e-6).sqrt()
