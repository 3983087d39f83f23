"""TDCN++ (Kavalerov et al. 2019), as in the FUSS baseline.

Activations are `[frame, batch, channel]`. Dense layers are then plain matrix products, and
normalising over time is a batch normalisation, which has far quicker kernels than a group's.
"""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from sedsep.limits import MAX_DILATED_BLOCKS
from sedsep.separation.networks import NetworkSettings

EPSILON = 1e-3


class Settings(NetworkSettings):
    channels: PositiveInt = 256
    hidden: PositiveInt = 512
    blocks: int = Field(default=8, gt=0, le=MAX_DILATED_BLOCKS)
    """In each repeat, with dilations 1, 2, 4..."""
    repeats: PositiveInt = 4

    def build(self, bins: int, slots: int) -> nn.Module:
        return TDCN(self, bins, slots)


class TDCN(nn.Module):
    def __init__(self, settings: Settings, bins: int, slots: int) -> None:
        super().__init__()
        channels, blocks = settings.channels, settings.blocks
        self.norm = ClipNorm()
        self.stem = ScaledDense(bins, channels, bias=True)
        self.repeats = nn.ModuleList(
            nn.Sequential(
                *(
                    Block(channels, settings.hidden, 2**block, 0.9 ** (repeat * blocks + block))
                    for block in range(blocks)
                )
            )
            for repeat in range(settings.repeats)
        )
        # Each repeat receives the input of every earlier one.
        self.skips = nn.ModuleList(
            nn.ModuleList(ScaledDense(channels, channels, bias=True) for _ in range(repeat))
            for repeat in range(settings.repeats)
        )
        self.masks = nn.Linear(channels, slots * bins, bias=False)
        self.consistency = nn.Linear(channels, slots, bias=False)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)

    def forward(self, magnitudes: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.stem(self.norm(magnitudes).transpose(0, 1).contiguous())
        inputs: list[Tensor] = []
        for repeat, skips in zip(self.repeats, self.skips, strict=True):
            for skip, earlier in zip(skips.children(), inputs, strict=True):
                hidden = hidden + skip(earlier)
            inputs.append(hidden)
            hidden = repeat(hidden)
        masks = self.masks(hidden).unflatten(-1, (-1, magnitudes.size(-1)))
        return masks.transpose(0, 1), self.consistency(hidden.mean(0))


class Block(nn.Module):
    def __init__(self, channels: int, hidden: int, dilation: int, scale: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            ScaledDense(channels, hidden),
            PReLU(),
            Norm(),
            Depthwise(hidden, dilation),
            PReLU(),
            Norm(),
            ScaledDense(hidden, channels, scale=scale),
        )

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.layers(hidden)


class ScaledDense(nn.Linear):
    def __init__(self, inputs: int, outputs: int, bias: bool = False, scale: float = 1.0) -> None:
        super().__init__(inputs, outputs, bias)
        self.scale = nn.Parameter(torch.tensor(scale))
        if bias:
            nn.init.zeros_(self.bias)
        self._cached: tuple[object, Tensor] | None = None

    def forward(self, hidden: Tensor) -> Tensor:
        # The weights are far smaller than the activations, so it is cheaper to scale them.
        bias = None if self.bias is None else self.bias * self.scale
        return F.linear(hidden, self._scaled_weight(), bias)

    def _scaled_weight(self) -> Tensor:
        """Cached in inference, where scaling and casting would take a fifth of one clip's time."""
        # A weight that was itself made in inference mode has no version counter to show changes.
        if not torch.is_inference_mode_enabled() or self.weight.is_inference():
            return self.weight * self.scale
        device = self.weight.device.type
        is_cast = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if is_cast else self.weight.dtype
        state = dtype, self.weight.data_ptr(), self.weight._version, self.scale._version
        if self._cached is None or self._cached[0] != state:
            self._cached = state, (self.weight * self.scale).to(dtype)
        return self._cached[1]


class PReLU(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.tensor([0.1]))

    def forward(self, hidden: Tensor) -> Tensor:
        return _PReLU.apply(hidden, self.slope.to(hidden.dtype))


class _PReLU(torch.autograd.Function):
    """PyTorch's own backward pass is not vectorised on a CPU."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(hidden, slope)
        return F.prelu(hidden, slope)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        hidden, slope = ctx.saved_tensors
        positive = torch.ops.aten.threshold_backward(gradient, hidden, 0)
        negative = gradient - positive
        return positive.addcmul_(negative, slope), negative.mul_(hidden).sum().view(1)


class Norm(nn.Module):
    """Normalises each channel of each clip over time, with one gain and one offset for all."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(1))
        self.offset = nn.Parameter(torch.zeros(1))

    def forward(self, hidden: Tensor) -> Tensor:
        columns = hidden.flatten(1)
        gain, offset = (each.expand(columns.size(1)).contiguous() for each in self.parameters())
        columns = F.batch_norm(columns, None, None, gain, offset, training=True, eps=EPSILON)
        return columns.view_as(hidden)


class ClipNorm(Norm):
    """Normalises `[batch, frame, bin]` over frames and bins together."""

    def forward(self, hidden: Tensor) -> Tensor:
        return F.layer_norm(hidden, hidden.shape[1:], eps=EPSILON) * self.gain + self.offset


class Depthwise(nn.Module):
    """A non-causal convolution of three taps for each channel."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(channels, 1, 3, 1)))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, hidden: Tensor) -> Tensor:
        # Folding time into rows of `dilation` frames makes the taps neighbours. Dilated depthwise
        # kernels have no fast backward pass.
        frames, batch, channels = hidden.shape
        if padding_frames := -frames % self.dilation:
            hidden = torch.cat([hidden, hidden.new_zeros(padding_frames, batch, channels)])
        image = hidden.view(1, -1, self.dilation * batch, channels).permute(0, 3, 1, 2)
        image = F.conv2d(image, self.weight, self.bias, padding=(1, 0), groups=channels)
        return image.permute(0, 2, 3, 1).reshape(-1, batch, channels)[:frames]
