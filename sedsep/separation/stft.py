"""The separator's analysis and synthesis transforms."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from sedsep.config import Config
from sedsep.limits import MAX_WINDOW_SAMPLES


class StftConfig(Config):
    window: int = Field(default=512, gt=0, le=MAX_WINDOW_SAMPLES)
    """Samples, as is `hop`."""
    hop: PositiveInt = 128

    @model_validator(mode="after")
    def _hop_divides_window(self) -> "StftConfig":
        if self.window % self.hop or self.window == self.hop:
            raise ValueError("`window` must be 2, 3, 4... times `hop`")
        return self


class Stft(nn.Module):
    """With a square-root Hann window each way, so that `inverse` undoes `forward` exactly."""

    window: Tensor
    synthesis_gains: Tensor

    def __init__(self, config: StftConfig) -> None:
        super().__init__()
        self.hop, self.overlap = config.hop, config.window // config.hop
        self.margin = config.window - config.hop
        self.bins = config.window // 2 + 1
        self.register_buffer("window", torch.hann_window(config.window).sqrt(), persistent=False)
        # Every bin but 0 Hz and Nyquist stands for itself and its mirror image.
        counts = torch.where(2 * torch.arange(self.bins) % config.window == 0, 1.0, 2.0)
        gains = counts * 2 / self.overlap / config.window
        self.register_buffer("synthesis_gains", gains, persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        """`[..., sample]` to complex `[..., frame, bin]`."""
        padded = F.pad(waveforms, (self.margin, self.margin + -waveforms.size(-1) % self.hop))
        spectra = torch.stft(
            padded.flatten(end_dim=-2),
            len(self.window),
            self.hop,
            window=self.window,
            center=False,
            return_complex=True,
        )
        return spectra.mT.unflatten(0, waveforms.shape[:-1])

    def masked_inverse(self, spectra: Tensor, masks: Tensor, samples: int) -> Tensor:
        """`[batch, slot, sample]` from `spectra` under real masks `[batch, slot, frame, bin]`."""
        if spectra.requires_grad:  # The fast backward pass gives only the masks' gradient.
            return self.inverse(spectra.unsqueeze(1) * masks, samples)
        return _MaskedInverse.apply(masks, spectra, self, samples)

    def inverse(self, spectra: Tensor, samples: int) -> Tensor:
        frames = torch.fft.irfft(spectra, len(self.window)).unflatten(-1, (self.overlap, self.hop))
        window = (self.window * (2 / self.overlap)).view(self.overlap, self.hop)
        hops = frames.size(-3) - self.overlap + 1
        # Part 0 of a frame overlaps part 1 of the one before, and so on.
        parts = [frames[..., self.overlap - 1 - part :, part, :] for part in range(self.overlap)]
        waveforms = parts[0][..., :hops, :] * window[0]
        for part, weights in zip(parts[1:], window[1:], strict=True):
            waveforms.addcmul_(part[..., :hops, :], weights)
        return waveforms.flatten(-2)[..., :samples]


class _MaskedInverse(torch.autograd.Function):
    """Synthesis is the adjoint of analysis, so one STFT replaces autograd's chain of copies."""

    @staticmethod
    def forward(ctx: Any, masks: Tensor, spectra: Tensor, stft: Stft, samples: int) -> Tensor:
        ctx.save_for_backward(spectra)
        ctx.stft = stft
        return stft.inverse(spectra.unsqueeze(1) * masks, samples)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (spectra,), stft = ctx.saved_tensors, ctx.stft
        weighted = (spectra * stft.synthesis_gains).conj().resolve_conj()
        return stft(gradient).mul_(weighted.unsqueeze(1)).real.contiguous(), None, None, None
