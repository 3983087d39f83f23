"""A masking separator with weighted mixture consistency."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sedsep.features.logmel import magnitude
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.slots import Slots
from sedsep.separation.stft import Stft


class Separator(nn.Module):
    def __init__(self, config: SeparatorConfig, classes: Sequence[str]) -> None:
        super().__init__()
        self.config = config
        self.slots = Slots(config.task, classes)
        self.stft = Stft(config.stft)
        self.network = config.network.build(self.stft.bins, self.slots.count)

    def forward(self, mixtures: Tensor) -> Tensor:
        """`[batch, sample]` to `[batch, slot, sample]`, which sums to it."""
        spectra = self.stft(mixtures)
        mask_logits, weight_logits = self.network(self._features(spectra))
        masks = mask_logits.transpose(1, 2).to(torch.float32, memory_format=torch.contiguous_format)
        sources = self.stft.masked_inverse(spectra, masks.sigmoid(), mixtures.size(-1))
        return make_consistent(sources, mixtures, weight_logits.float().softmax(-1))

    def _features(self, spectra: Tensor) -> Tensor:
        magnitudes = magnitude(spectra)
        if self.config.compression is None:
            return magnitudes
        level = magnitudes.mean((1, 2), keepdim=True).clamp_min(1e-20)
        return (magnitudes / level).clamp_min_(1e-12).log_().mul_(self.config.compression).exp_()


def make_consistent(sources: Tensor, mixtures: Tensor, weights: Tensor) -> Tensor:
    """Share out what the sources leave of the mixture, by `weights` `[batch, slot]`."""
    residual = mixtures - sources.sum(1)
    return torch.addcmul(sources, weights.unsqueeze(-1), residual.unsqueeze(1))
