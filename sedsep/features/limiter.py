"""Taking DC offsets and very loud sounds out of waveforms.

A pretrained encoder scales each clip by its peak, so one loud sound would push the rest of the clip
below anything that it was trained on.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK_SAMPLES = 512
BACKGROUND_QUANTILE = 0.3
CEILING_ABOVE_BACKGROUND_DB = 30.0


def remove_offset(signals: Tensor) -> Tensor:
    """Subtract each waveform's DC offset. The zeros that pad it stay zero."""
    is_recorded = (signals != 0).flip(-1).cumsum(-1).flip(-1) > 0
    # A median over blocks, because one loud click is enough to move the mean.
    means = torch.where(_blocks(is_recorded).all(-1), _blocks(signals).mean(-1), torch.nan)
    return signals - means.nanmedian(-1, keepdim=True).values.nan_to_num() * is_recorded


def limiter_gains(signals: Tensor) -> Tensor:
    """A smooth gain for each sample of `[clip, signal, sample]`, mixture first.

    It is 1, except where a signal's peaks rise far above those of the mixture's background.
    """
    peaks = _blocks(signals.abs()).amax(-1)
    background = low_quantile(peaks[:, :1, :, None], silence=0).clamp_min(1e-10)[..., 0]
    ceiling = background * 10 ** (CEILING_ABOVE_BACKGROUND_DB / 20)
    # The neighbouring blocks are turned down too, so that the gain is low before a sound begins.
    gains = ceiling / F.max_pool1d(peaks, 3, stride=1, padding=1).maximum(ceiling)
    return F.interpolate(gains, scale_factor=BLOCK_SAMPLES, mode="linear")[..., : signals.size(-1)]


def limit(signals: Tensor) -> Tensor:
    """`[clip, signal, sample]` without DC offsets, and with its loudest sounds turned down."""
    centred = remove_offset(signals)
    return centred * limiter_gains(centred)


def low_quantile(levels: Tensor, silence: float) -> Tensor:
    """`BACKGROUND_QUANTILE` of the values above `silence`, along dimension 2."""
    loudest_first = levels.sort(2, descending=True).values
    sounding = (loudest_first > silence).sum(2, keepdim=True)
    return loudest_first.gather(2, (sounding * (1 - BACKGROUND_QUANTILE)).long())


def _blocks(signals: Tensor) -> Tensor:
    padded = F.pad(signals, (0, -signals.size(-1) % BLOCK_SAMPLES))
    return padded.unflatten(-1, (-1, BLOCK_SAMPLES))
