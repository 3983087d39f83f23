"""A CRNN that labels each point of a mel spectrogram with the classes that it holds.

The encoder and the LSTM tell which classes are active in a frame. A small decoder joins that with
the encoder's finer layers, as in a U-Net, to tell which bands they lie in.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from sedsep.detection.encoders.strided import Layer
from sedsep.separation.networks import ClassMaskSettings
from sedsep.training.devices import run_rnn


class Settings(ClassMaskSettings):
    channels: tuple[PositiveInt, PositiveInt, PositiveInt] = (16, 32, 64)
    """Of the layers with a half, a quarter, and an eighth or fewer of the bands."""
    hidden: PositiveInt = 96
    """The size of the LSTM, in each direction."""

    def build(self, bins: int, slots: int) -> nn.Module:
        return CRNN(self, slots)


class CRNN(nn.Module):
    def __init__(self, settings: Settings, slots: int) -> None:
        super().__init__()
        (fine, middle, deep), bands = settings.channels, settings.bands
        width = 2 * settings.hidden
        self.fine = Layer(1, fine, (1, 2))
        self.middle = Layer(fine, middle, (2, 2))
        self.residual = Layer(middle, middle, (1, 1))
        self.deep = nn.Sequential(Layer(middle, deep, (1, 2)), Layer(deep, deep, (1, 2)))
        self.rnn = nn.LSTM(deep * bands // 16, width // 2, batch_first=True, bidirectional=True)
        self.classify = nn.Linear(width, slots)
        self.context = nn.Linear(width, middle * bands // 4)
        self.merge = Layer(middle, middle, (1, 1))
        self.upsample = nn.Linear(middle, 4 * fine)
        self.fine_masks = nn.Linear(fine, 2 * slots)
        self.coarse_masks = nn.Linear(width, slots * bands // 4)
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Tensor, decoded: slice) -> tuple[Tensor, Tensor]:
        # With one channel, only explicit strides tell a convolution which memory layout to use.
        images = features.unsqueeze(-1).clone(memory_format=torch.contiguous_format)
        fine = self.fine(images.permute(0, 3, 1, 2))
        middle = self.residual(self.middle(fine))
        hidden = run_rnn(self.rnn, self.deep(middle).permute(0, 2, 3, 1).flatten(2))
        with torch.autocast(hidden.device.type, enabled=False):
            activity = self.classify(hidden.float())
        context = self.context(hidden).unflatten(2, (middle.size(3), -1))
        middle = middle + context.permute(0, 3, 1, 2)
        middle = self.merge(middle).permute(0, 2, 3, 1)[:, decoded]
        # Each point of `middle` spans two frames and two bands of `fine`, and four of the input.
        batch, steps, bands, _ = middle.shape
        fine = fine.permute(0, 2, 3, 1).reshape(batch, -1, 2, bands, 2, fine.size(1))[:, decoded]
        points = fine + self.upsample(middle).view(batch, steps, bands, 2, 2, -1).transpose(2, 3)
        masks = self.fine_masks(points.relu_()).view(batch, steps, 2, bands, 4, -1)
        coarse = self.coarse_masks(hidden[:, decoded]).view(batch, steps, bands, -1)
        coarse = coarse + activity[:, decoded, None].to(coarse.dtype)
        masks = (masks + coarse[:, :, None, :, None]).view(batch, 2 * steps, 4 * bands, -1)
        return masks.permute(0, 3, 1, 2), activity[..., :-1]
