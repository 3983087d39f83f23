"""Layers that compute the same as the trained ones, in forms that ONNX has and runs quickly."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedsep.audio.files import resample
from sedsep.detection.encoders.gated import GatedLayer
from sedsep.features import yamnet
from sedsep.features.logmel import SILENCE_DB, LogMel
from sedsep.separation.networks import tdcn

LARGEST_RADIX = 1024
CACHED_SAMPLES, MOST_PIECES = 2**17, 16
BLOCK_MELS = 16
RESAMPLING_MARGIN = 128
"""How many samples of the lower rate soxr's filter reaches to each side."""
MOST_RESAMPLING_WEIGHTS = 2**25


def replace_layers(module: nn.Module) -> None:
    """Replace, in place, each layer below `module` that has a better form here."""
    for name, child in module.named_children():
        if build := REPLACEMENTS.get(type(child)):
            setattr(module, name, build(child))
        else:
            replace_layers(child)


class MatrixLogMel(nn.Module):
    """`LogMel`, with its FFT as three matrix products (Cooley-Tukey).

    Many runtimes lack ONNX's own DFT, and in ONNX Runtime it is slower than these products.
    """

    def __init__(self, original: LogMel, radices: tuple[int, int, int]) -> None:
        """The product of `radices` is the window's length."""
        super().__init__()
        self.hop, self.window = original.hop, original.window[:, None]
        (first, second, third), size = radices, len(original.window)

        def turns(bins: np.ndarray, radix: int, stride: int) -> np.ndarray:
            return np.exp(-2j * np.pi * bins[..., None] * stride * np.arange(radix) / size)

        # The input is real, so the other half of the first stage's bins mirror these.
        bins = np.arange(first // 2 + 1)
        self.first_stage = _real_rows(turns(bins, first, second * third)).flatten(0, 1)[:, :first]
        bins = bins[:, None] + first * np.arange(second)
        self.second_stage = _real_rows(turns(bins, second, third)).flatten(1, 2)
        bins = bins.reshape(-1, 1) + first * second * np.arange(third)
        self.third_stage = [part.clone() for part in _real_rows(turns(bins, third, 1)).unbind(2)]
        # Where each bin of the spectrum, or its mirror image, lies among those that are computed.
        _, places = np.unique(np.minimum(bins, size - bins), return_index=True)
        # Most of the filter bank is zero, so each block of bands takes only the bins that it needs.
        self.blocks = []
        for filters in original.filters.T.split(BLOCK_MELS):
            used = filters.any(0).nonzero().flatten().tolist() or [0]
            span = slice(used[0], used[-1] + 1)
            self.blocks.append((torch.tensor(places[span]), filters[:, span].clone()))

    def forward(self, waveforms: Tensor) -> Tensor:
        mels = torch.stack([self._mels(each) for each in waveforms.flatten(end_dim=-2)])
        decibels = 20 * mels.clamp_min(10 ** (SILENCE_DB / 20)).log10()
        return decibels.mT.unflatten(0, waveforms.shape[:-1])

    def _mels(self, waveform: Tensor) -> Tensor:
        """`[sample]` to `[mel, frame]`."""
        size, hop = len(self.window), self.hop
        padded = F.pad(waveform[None], (size // 2, size // 2), "reflect")[0]
        count, parts = (len(padded) - size) // hop + 1, math.ceil(size / hop)
        length = (count + parts - 1) * hop
        hops = F.pad(padded[:length], (0, max(0, length - len(padded)))).reshape(-1, hop).T
        # A few frames at a time, which stay in the CPU's cache.
        step, pieces = max(CACHED_SAMPLES // size, math.ceil(count / MOST_PIECES)), []
        for first in range(0, count, step):
            stop = min(first + step, count)
            # Copying whole hops is far quicker than gathering samples.
            frames = torch.cat([hops[:, first + part : stop + part] for part in range(parts)])
            pieces.append(self._magnitudes(frames[:size] * self.window))
        magnitudes = torch.cat(pieces, 1)
        return torch.cat([bank @ magnitudes.index_select(0, bins) for bins, bank in self.blocks])

    def _magnitudes(self, frames: Tensor) -> Tensor:
        """`[sample, frame]` to `[bin, frame]`, with the bins in the order in which they come."""

        def times(matrices: Tensor, values: Tensor) -> Tensor:
            return matrices @ values.reshape(*matrices.shape[:-2], matrices.size(-1), -1)

        values = times(self.second_stage, times(self.first_stage, frames))
        real, imaginary = (times(matrices, values) for matrices in self.third_stage)
        return (real * real + imaginary * imaginary).sqrt().flatten(0, 1)


def _real_rows(rows: np.ndarray) -> Tensor:
    """Complex `[..., n]` as `[..., 2, 2 n]`: the two rows that give a product's real and imaginary
    part, from a vector's real parts followed by its imaginary parts."""
    both = np.concatenate([rows, 1j * rows], -1)
    return torch.tensor(np.stack([both.real, both.imag], -2), dtype=torch.float32)


def _log_mel(original: LogMel) -> nn.Module:
    size = len(original.window)
    divisors = [each for each in range(1, size + 1) if size % each == 0]
    choices = [(size // b // c, b, c) for b in divisors for c in divisors if size % (b * c) == 0]
    # The first stage has real input, so it costs half as much, and it is one large product.
    radices = min(choices, key=lambda radices: radices[0] + 3 * (radices[1] + radices[2]))
    return MatrixLogMel(original, radices) if max(radices) <= LARGEST_RADIX else original


class PointwiseGatedLayer(nn.Module):
    """`GatedLayer`, with its dense layer as a 1x1 convolution, which needs no transposes."""

    def __init__(self, original: GatedLayer) -> None:
        super().__init__()
        self.convolution = nn.utils.fuse_conv_bn_eval(original.convolution, original.norm)
        self.pointwise = _convolution(original.linear.weight[..., None, None], original.linear.bias)
        self.pool = original.pool

    def forward(self, images: Tensor) -> Tensor:
        normalised = self.convolution(images)
        return self.pool(self.pointwise(normalised) * normalised.sigmoid())


def _yamnet_convolution(original: yamnet.Convolution) -> nn.Module:
    weight = original.weight * original.weight_scale.view(-1, 1, 1, 1)
    layer = _convolution(
        weight, original.bias, original.groups, stride=original.stride, padding=original.padding
    )
    return nn.Sequential(layer, nn.ReLU6())


def _dense(original: tdcn.ScaledDense) -> nn.Module:
    """With the scale in its weights, so that the graph does not multiply them."""
    layer = nn.Linear(original.in_features, original.out_features, original.bias is not None)
    layer.load_state_dict({k: getattr(original, k) * original.scale for k in layer.state_dict()})
    return layer


def _convolution(weight: Tensor, bias: Tensor, groups: int = 1, **geometry: Any) -> nn.Conv2d:
    outputs, inputs, height, width = weight.shape
    layer = nn.Conv2d(inputs * groups, outputs, (height, width), groups=groups, **geometry)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


REPLACEMENTS: dict[type, Callable[[Any], nn.Module]] = {
    LogMel: _log_mel,
    GatedLayer: PointwiseGatedLayer,
    yamnet.Convolution: _yamnet_convolution,
    tdcn.ScaledDense: _dense,
    tdcn.PReLU: lambda original: nn.LeakyReLU(original.slope.item()),
}


class Resampler(nn.Module):
    """soxr's resampling of `[signal, sample]`, as a convolution with its impulse responses."""

    responses: Tensor

    def __init__(self, rate: int, new_rate: int) -> None:
        super().__init__()
        # The filter repeats itself after this many samples in, and this many out.
        self.inputs, self.outputs = (each // math.gcd(rate, new_rate) for each in (rate, new_rate))
        periods = math.ceil(RESAMPLING_MARGIN / min(self.inputs, self.outputs))
        self.margin, length = periods * self.inputs, (2 * periods + 1) * self.inputs
        if length * max(length, self.outputs) > MOST_RESAMPLING_WEIGHTS:
            raise ValueError(f"resampling from {rate} to {new_rate} Hz needs too large a filter")
        responses = resample(np.eye(length, dtype=np.float32), rate, new_rate)
        middle = responses[periods * self.outputs :][: self.outputs]
        self.register_buffer("responses", torch.tensor(middle[:, None]))

    def forward(self, waveforms: Tensor) -> Tensor:
        samples = waveforms.size(1)
        padded = F.pad(waveforms, (self.margin, self.margin + self.inputs))
        phases = F.conv1d(padded[:, None], self.responses, stride=self.inputs)
        return phases.mT.flatten(1)[:, : int(samples * self.outputs / self.inputs + 0.5)]
