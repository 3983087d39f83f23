"""A separator: a network that estimates masks or waveforms, then mixture consistency."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sedsep.features.logmel import magnitude
from sedsep.separation.bands import MelBands
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.networks import BandMaskSettings, ComplexMaskSettings, WaveformSettings
from sedsep.separation.slots import Slots
from sedsep.separation.stft import Stft
from sedsep.training.network_size import limited_size


class Separator(nn.Module):
    @limited_size()
    def __init__(self, config: SeparatorConfig, classes: Sequence[str]) -> None:
        super().__init__()
        self.config = config
        self.slots = Slots(config.task, classes)
        self.stft = Stft(config.stft)
        self.network = config.network.build(self.stft.bins, self.slots.count)
        self.bands: MelBands | None = None
        if isinstance(config.network, BandMaskSettings):
            self.bands = MelBands(self.stft.bins, config.network.bands)

    def forward(self, mixtures: Tensor) -> Tensor:
        """`[batch, sample]` to sources `[batch, slot, sample]`, which sum to their mixture."""
        if self.bands:
            spectra = self.stft(mixtures)
            masks = self.bands.to_bins(self.log_band_masks(self.bands.powers(spectra)).exp())
            return self.stft.masked_inverse(spectra, masks, mixtures.size(1))
        if isinstance(self.config.network, WaveformSettings):
            sources, weights = self._from_waveforms(mixtures)
        elif isinstance(self.config.network, ComplexMaskSettings):
            sources, weights = self._from_complex_masks(mixtures)
        else:
            sources, weights = self._from_magnitude_masks(mixtures)
        return make_consistent(sources, mixtures, weights)

    def log_band_masks(self, powers: Tensor) -> Tensor:
        """From `[batch, frame, band]` to the logarithms of masks `[batch, slot, frame, band]`."""
        batch, frames, bands = powers.shape
        logits = self.network(self._compressed(powers.clamp_min(1e-30).sqrt()))
        sizes = {"slot": self.slots.count, "frame": frames, "band": bands}
        self.config.network.check_output(logits, batch=batch, **sizes)
        return logits.to(powers.dtype).log_softmax(1)

    def _from_waveforms(self, mixtures: Tensor) -> tuple[Tensor, Tensor]:
        sources, weights = self._run_network(
            mixtures, slot=self.slots.count, sample=mixtures.size(1)
        )
        return sources.float(), weights

    def _from_complex_masks(self, mixtures: Tensor) -> tuple[Tensor, Tensor]:
        spectra = self.stft(mixtures)
        features = torch.view_as_real(spectra.sgn() * self._compressed(magnitude(spectra)))
        masks, weights = self._run_network(features, **self._mask_sizes(spectra), part=2)
        masks = torch.complex(*masks.float().transpose(1, 2).unbind(-1))
        return self.stft.inverse(spectra.unsqueeze(1) * masks, mixtures.size(1)), weights

    def _from_magnitude_masks(self, mixtures: Tensor) -> tuple[Tensor, Tensor]:
        spectra = self.stft(mixtures)
        features = self._compressed(magnitude(spectra))
        logits, weights = self._run_network(features, **self._mask_sizes(spectra))
        logits = logits.transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        return self.stft.masked_inverse(spectra, logits.sigmoid(), mixtures.size(1)), weights

    def _mask_sizes(self, spectra: Tensor) -> dict[str, int]:
        return {"frame": spectra.size(1), "slot": self.slots.count, "bin": self.stft.bins}

    def _run_network(self, inputs: Tensor, **sizes: int) -> tuple[Tensor, Tensor]:
        """The estimate, with these sizes after the batch, and the weights for `make_consistent`."""
        output, batch, slots = self.network(inputs), len(inputs), self.slots.count
        has_logits = isinstance(output, tuple) and len(output) == 2
        estimate, logits = output if has_logits else (output, inputs.new_zeros(batch, slots))
        self.config.network.check_output(estimate, batch=batch, **sizes)
        self.config.network.check_output(logits, batch=batch, slot=slots)
        return estimate, logits.float().softmax(-1)

    def _compressed(self, magnitudes: Tensor) -> Tensor:
        if self.config.compression is None:
            return magnitudes
        level = magnitudes.mean((1, 2), keepdim=True).clamp_min(1e-20)
        return (magnitudes / level).clamp_min_(1e-12).log_().mul_(self.config.compression).exp_()


def make_consistent(sources: Tensor, mixtures: Tensor, weights: Tensor) -> Tensor:
    """Add to the sources what they leave of the mixture, shared by `weights` `[batch, slot]`."""
    residual = mixtures - sources.sum(1)
    return torch.addcmul(sources, weights.unsqueeze(-1), residual.unsqueeze(1))
