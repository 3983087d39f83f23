"""A temporal convolutional network that estimates masks for mel bands.

Its blocks are dilated as TDCN++'s are, but convolve and normalise before they widen, as ConvNeXt's
do (Liu et al. 2022), which moves less memory. Activations are `[step, batch, channel]`.
"""

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from sedsep.limits import MAX_DILATED_BLOCKS
from sedsep.separation.networks import BandMaskSettings
from sedsep.separation.networks.tdcn import ClipNorm, Depthwise, Norm

FRAMES_PER_STEP = 2
CONTRAST_FLOOR = 0.04
"""Of the clip's mean. It keeps digital silence from dominating a band's mean logarithm."""


class Settings(BandMaskSettings):
    channels: PositiveInt = 96
    hidden: PositiveInt = 192
    blocks: int = Field(default=5, gt=0, le=MAX_DILATED_BLOCKS)
    """In each repeat, with dilations 1, 2, 4..."""
    repeats: PositiveInt = 2

    def build(self, bins: int, slots: int) -> nn.Module:
        return BandTCN(self, slots)


class BandTCN(nn.Module):
    def __init__(self, settings: Settings, slots: int) -> None:
        super().__init__()
        channels, bands = settings.channels, settings.bands
        self.norm = ClipNorm()
        self.stem = nn.Linear(FRAMES_PER_STEP * 2 * bands, channels)
        dilations = [2**block for block in range(settings.blocks)] * settings.repeats
        self.blocks = nn.Sequential(*(Block(channels, settings.hidden, each) for each in dilations))
        # For each slot and frame: a logit for each band, and a weight for the contrast.
        self.mask_shape = slots, FRAMES_PER_STEP, bands + 1
        self.masks = nn.Linear(channels, slots * FRAMES_PER_STEP * (bands + 1), bias=False)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)

    def forward(self, magnitudes: Tensor) -> Tensor:
        batch, frames, _ = magnitudes.shape
        steps = max(-(-frames // FRAMES_PER_STEP), 2)  # Normalising over time needs two.
        magnitudes = F.pad(magnitudes, (0, 0, 0, steps * FRAMES_PER_STEP - frames))
        contrast = _contrast(magnitudes)
        features = torch.cat([self.norm(magnitudes), contrast], dim=2).view(batch, steps, -1)
        hidden = self.blocks(self.stem(features.transpose(0, 1).contiguous()))
        outputs = self.masks(hidden).unflatten(2, self.mask_shape).permute(1, 2, 0, 3, 4)
        outputs = outputs.flatten(2, 3).to(magnitudes.dtype)
        logits, weights = outputs.split([magnitudes.size(2), 1], dim=3)
        # The contrast gives the masks detail that would not fit through the narrow layers.
        return logits.addcmul(weights, contrast.unsqueeze(1))[:, :, :frames]


class Block(nn.Sequential):
    def __init__(self, channels: int, hidden: int, dilation: int) -> None:
        super().__init__(
            Depthwise(channels, dilation),
            Norm(),
            nn.Linear(channels, hidden),
            nn.ReLU(),
            nn.Linear(hidden, channels, bias=False),
        )

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + super().forward(hidden)


def _contrast(magnitudes: Tensor) -> Tensor:
    """How far each point stands above its band's usual level, on a logarithmic scale."""
    levels = (magnitudes + CONTRAST_FLOOR * magnitudes.mean((1, 2), keepdim=True)).log()
    # The factor undoes a compression of about 0.3, and so gives a spread near 1.
    return 3 * (levels - levels.mean(1, keepdim=True))
