"""The multi-scale residual CNN with split attention of Zhu et al. 2021."""

from typing import Annotated

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from sedsep.config import Config
from sedsep.detection.convolution import WinogradConv2d
from sedsep.detection.dropout import Dropout
from sedsep.detection.encoders import EncoderSettings


class AttentionSettings(Config):
    groups: PositiveInt
    splits: PositiveInt


class Settings(EncoderSettings):
    modules: tuple[PositiveInt, ...]
    """How many multi-scale modules each block holds."""
    kernels: tuple[PositiveInt, ...] = Field(min_length=1)
    square_blocks: int = 4
    """After this many blocks few bands are left, and kernels are 3 wide in frequency."""
    shuffle_groups: PositiveInt = 1
    attention: AttentionSettings | None = None
    """Split attention in every block but the first."""
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.3

    @model_validator(mode="after")
    def _fits_together(self) -> "Settings":
        if len(self.modules) != len(self.channels):
            raise ValueError("`modules` needs an entry for each of `channels`")
        if not all(kernel % 2 for kernel in self.kernels):
            raise ValueError("`kernels` must be odd")
        divisor = 2 * self.attention.groups if self.attention else 1
        if any(width % divisor or width % self.shuffle_groups for width in self.channels):
            raise ValueError("`channels` must be divisible by the numbers of groups")
        return self

    def layers(self, inputs: int) -> list[nn.Module]:
        widths = (inputs, *self.channels)
        return [ResidualBlock(self, block, widths[block]) for block in range(len(self.channels))]


class ResidualBlock(nn.Module):
    def __init__(self, settings: Settings, block: int, inputs: int) -> None:
        super().__init__()
        width, square = settings.channels[block], block < settings.square_blocks
        kernels = [(size, size if square else 3) for size in settings.kernels]
        attention = settings.attention if block else None
        self.body = nn.Sequential()
        for index in range(settings.modules[block]):
            if index:
                self.body.append(nn.ReLU(inplace=True))
            self.body.append(
                MultiScale(width if index else inputs, width, kernels, settings, attention)
            )
        self.shortcut = nn.Identity() if inputs == width else normalised_conv(inputs, width, (1, 1))
        self.dropout = Dropout(settings.dropout)
        self.pool = nn.AvgPool2d(settings.pooling[block])

    def forward(self, images: Tensor) -> Tensor:
        return self.pool(self.dropout(self.body(images).add_(self.shortcut(images)).relu_()))


class MultiScale(nn.Module):
    """Equations 1 to 3: a branch for each kernel, concatenated, shuffled and projected."""

    def __init__(
        self,
        inputs: int,
        width: int,
        kernels: list[tuple[int, int]],
        settings: Settings,
        attention: AttentionSettings | None,
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            SplitAttention(inputs, width, kernel, attention)
            if attention
            else normalised_conv(inputs, width, kernel, relu=len(kernels) > 1)
            for kernel in kernels
        )
        if len(kernels) > 1:
            self.projection = ShuffledProjection(
                len(kernels) * width, width, settings.shuffle_groups
            )
            self.norm = nn.BatchNorm2d(width)

    def forward(self, images: Tensor) -> Tensor:
        scales = [branch(images) for branch in self.branches]
        if len(scales) == 1:
            return scales[0]
        return self.norm(self.projection(torch.cat(scales, dim=1)))


class ShuffledProjection(nn.Conv2d):
    """A channel shuffle, then a 1x1 convolution. Reordering the weights instead is the same."""

    def __init__(self, inputs: int, outputs: int, groups: int) -> None:
        super().__init__(inputs, outputs, 1, bias=False)
        self.shuffle_groups = groups

    def forward(self, images: Tensor) -> Tensor:
        weight = self.weight.unflatten(1, (-1, self.shuffle_groups)).transpose(1, 2).flatten(1, 2)
        return self._conv_forward(images, weight, None)


class SplitAttention(nn.Module):
    """Equations 4 to 6. As in ResNeSt, a single split is gated by a sigmoid."""

    def __init__(
        self, inputs: int, width: int, kernel: tuple[int, int], settings: AttentionSettings
    ) -> None:
        super().__init__()
        groups, self.splits = settings.groups, settings.splits
        self.expand = normalised_conv(inputs, self.splits * width, kernel, groups, relu=True)
        self.attend = nn.Sequential(
            nn.Conv2d(width, width // 2, 1, groups=groups),
            nn.BatchNorm2d(width // 2),
            nn.ReLU(),
            nn.Conv2d(width // 2, self.splits * width, 1, groups=groups),
        )

    def forward(self, images: Tensor) -> Tensor:
        expanded = self.expand(images).permute(0, 2, 3, 1)
        # Averaging before summing the splits gives equation 4 with one pass fewer.
        statistics = expanded.mean((1, 2)).unflatten(1, (self.splits, -1)).sum(1)
        logits = self.attend(statistics[..., None, None]).reshape(len(images), self.splits, -1)
        weights = logits.softmax(1) if self.splits > 1 else logits.sigmoid()
        splits = expanded.chunk(self.splits, dim=3)
        mixed, *rest = zip(splits, weights.to(expanded.dtype)[:, None, None].unbind(3), strict=True)
        output = torch.mul(*mixed)
        for split, weight in rest:
            output = output.addcmul(split, weight)
        return output.permute(0, 3, 1, 2)


def normalised_conv(
    inputs: int, outputs: int, kernel: tuple[int, int], groups: int = 1, relu: bool = False
) -> nn.Sequential:
    convolution = WinogradConv2d(inputs, outputs, kernel, groups, bias=False)
    layers = nn.Sequential(convolution, nn.BatchNorm2d(outputs))
    return layers.append(nn.ReLU(inplace=True)) if relu else layers
