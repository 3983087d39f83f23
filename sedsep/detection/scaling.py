"""Bringing decibels into the range that a network learns from."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

Scaling = Literal["level", "bands", "range"]

DYNAMIC_RANGE_DB = 80.0
QUIETEST_PEAK_DB = -110.0


class Scaler(nn.Module):
    """Scales `[batch, signal, frame, mel]` by its first signal, so quiet sources stay quiet.

    - `level`: relative to the clip's peak, which makes a recording's gain irrelevant.
    - `bands` (DCASE 2020): by each band's mean and deviation over the training clips.
    - `range` (DCASE 2021): from the clip's least value to its greatest.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, scaling: Scaling, mels: int) -> None:
        super().__init__()
        self.scaling = scaling
        self.register_buffer("mean", torch.zeros(mels))
        self.register_buffer("deviation", torch.ones(mels))

    def forward(self, decibels: Tensor) -> Tensor:
        if self.scaling == "bands":
            return (_floored(decibels) - self.mean) / self.deviation
        if self.scaling == "level":
            # Without a lower limit, digital silence would look like a loud hiss.
            relative = decibels - _peak(decibels).clamp_min(QUIETEST_PEAK_DB)
            return relative.clamp_min_(-DYNAMIC_RANGE_DB).div_(20).add_(2)
        clamped = decibels.clamp(-50, 80)
        least = clamped[:, :1].amin((1, 2, 3), keepdim=True)
        return (clamped - least).clamp_min_(0).div_(_peak(clamped) - least + 1e-8)

    def fit(self, batches: Iterable[Tensor]) -> None:
        """Measure the training clips, which is only read when scaling by `bands`."""
        if self.scaling != "bands":
            return
        frames, sums, squares = 0, torch.zeros_like(self.mean).double(), torch.zeros(())
        for batch in batches:
            values = _floored(batch[:, :1]).flatten(end_dim=2).cpu().double()
            frames += len(values)
            sums, squares = sums + values.sum(0), squares + values.square().sum(0)
        self.mean.copy_(sums / frames)
        self.deviation.copy_((squares / frames - (sums / frames) ** 2).clamp_min(1e-6).sqrt())


def _peak(decibels: Tensor) -> Tensor:
    return decibels[:, :1].amax((1, 2, 3), keepdim=True)


def _floored(decibels: Tensor) -> Tensor:
    return decibels.maximum((_peak(decibels) - DYNAMIC_RANGE_DB).clamp_min(-100))
