"""Scaling log-mel features from decibels to the range that a network learns from."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from sedsep.features.limiter import low_quantile
from sedsep.features.logmel import SILENCE_DB

Scaling = Literal["background", "level", "bands", "range"]

DYNAMIC_RANGE_DB = 80.0
QUIETEST_PEAK_DB = -110.0

# A frame below this level is digital silence, even after augmentation has changed its gain.
QUIETEST_SOUND_DB = SILENCE_DB + 40
# Frames that rise further than a threshold above the background are compressed, by this ratio.
COMPRESSOR_THRESHOLD_DB = 25.0
COMPRESSOR_RATIO = 4.0
RANGE_AROUND_BACKGROUND_DB = (-40.0, 60.0)


class Scaler(nn.Module):
    """Scales `[batch, signal, frame, mel]`. The first signal, the mixture, sets the scale for all
    of a clip's signals, so that a quiet separated source stays quiet.

    - `background`: relative to the clip's background level, with loud frames compressed. Neither
      the recording's gain nor one loud sound changes the rest of the clip.
    - `level`: relative to the clip's peak. Gain does not matter, but a loud sound hides the rest.
    - `bands` (DCASE 2020): by each band's mean and standard deviation over the training clips.
    - `range` (DCASE 2021): from the clip's minimum to its maximum.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, scaling: Scaling, mels: int, compress_above_db: float = COMPRESSOR_THRESHOLD_DB
    ) -> None:
        super().__init__()
        self.scaling, self.compress_above_db = scaling, compress_above_db
        self.register_buffer("mean", torch.zeros(mels))
        self.register_buffer("deviation", torch.ones(mels))

    def forward(self, decibels: Tensor) -> Tensor:
        if self.scaling == "background":
            return _relative_to_background(decibels, self.compress_above_db).div_(20)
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
        """Measure each band's statistics for `bands`. Other scalings do not read `batches`."""
        if self.scaling != "bands":
            return
        frames, sums, squares = 0, torch.zeros_like(self.mean).double(), torch.zeros(())
        for batch in batches:
            values = _floored(batch[:, :1]).flatten(end_dim=2).cpu().double()
            frames += len(values)
            sums, squares = sums + values.sum(0), squares + values.square().sum(0)
        self.mean.copy_(sums / frames)
        self.deviation.copy_((squares / frames - (sums / frames) ** 2).clamp_min(1e-6).sqrt())


def frame_levels(decibels: Tensor) -> Tensor:
    """The upper quartile of each frame's bands: `[..., frame, mel]` to `[..., frame, 1]`.

    Unlike a sum, it ignores a loud hum. Unlike a mean, it ignores empty upper bands.
    """
    return decibels.topk(max(decibels.size(-1) // 4, 1)).values[..., -1:]


def background_level(levels: Tensor) -> Tensor:
    """A low quantile of the mixture's `frame_levels`, as `[batch, 1, 1, 1]`.

    Frames of digital silence, such as padding, do not count.
    """
    return low_quantile(levels[:, :1], QUIETEST_SOUND_DB).clamp_min(QUIETEST_SOUND_DB)


def _relative_to_background(decibels: Tensor, compress_above_db: float) -> Tensor:
    levels = frame_levels(decibels)
    background = background_level(levels)
    # Each frame is turned down as a whole, so that a loud sound keeps the shape of its spectrum.
    excess = (levels - background - compress_above_db).clamp_min(0)
    reference = background + excess * (1 - 1 / COMPRESSOR_RATIO)
    return (decibels - reference).clamp_(*RANGE_AROUND_BACKGROUND_DB)


def _peak(decibels: Tensor) -> Tensor:
    return decibels[:, :1].amax((1, 2, 3), keepdim=True)


def _floored(decibels: Tensor) -> Tensor:
    return decibels.maximum((_peak(decibels) - DYNAMIC_RANGE_DB).clamp_min(-100))
