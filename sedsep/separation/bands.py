"""Mel bands over the bins of a separator's STFT."""

import numpy as np
import torch
from torch import Tensor, nn

from sedsep.features.logmel import magnitude

# The mel scale turns from linear to logarithmic at 700 Hz. This is that share of a band of 8 kHz.
MEL_CORNER = 700 / 8000


class MelBands(nn.Module):
    """Triangular filters that sum to 1 in each bin, so they keep energy and interpolate masks."""

    filters: Tensor

    def __init__(self, bins: int, bands: int) -> None:
        super().__init__()
        mels = np.log1p(np.linspace(0, 1, bins) / MEL_CORNER)
        distances = np.abs((bands - 1) * mels[:, None] / mels[-1] - np.arange(bands))
        filters = torch.from_numpy((1 - distances).clip(0)).float()
        self.register_buffer("filters", filters, persistent=False)

    def powers(self, spectra: Tensor) -> Tensor:
        """Complex `[..., bin]` to the power in each band, `[..., band]`."""
        with torch.autocast(self.filters.device.type, enabled=False):
            return magnitude(spectra).square() @ self.filters

    def to_bins(self, masks: Tensor) -> Tensor:
        """`[..., band]` to `[..., bin]`."""
        with torch.autocast(self.filters.device.type, enabled=False):
            return masks @ self.filters.T
