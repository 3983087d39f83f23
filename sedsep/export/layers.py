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

LARGEST_DFT_MATRIX = 2048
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
    """`LogMel`, with its FFT as two matrix products (Cooley-Tukey).

    Many runtimes lack ONNX's own DFT, and in ONNX Runtime it is slower than these products.
    """

    window: Tensor
    first_stage: Tensor
    real_stage: Tensor
    imaginary_stage: Tensor
    places: Tensor

    def __init__(self, original: LogMel, rows: int) -> None:
        """A frame is folded into `rows` rows, a number that divides its length."""
        super().__init__()
        self.hop, size = original.hop, len(original.window)
        columns = size // rows
        # The input is real, so the other half of the first stage's bins mirror these.
        low_bins = np.arange(rows // 2 + 1)
        first = np.exp(-2j * np.pi * np.outer(low_bins, np.arange(rows)) / rows)
        bins = low_bins[:, None] + rows * np.arange(columns)
        second = np.exp(-2j * np.pi * bins[..., None] * np.arange(columns) / size)
        # Where each bin of the spectrum, or its mirror image, lies among those that are computed.
        _, places = np.unique(np.minimum(bins, size - bins), return_index=True)
        self.register_buffer("places", torch.tensor(places))
        # Most of the filter bank is zero, so each block of bands takes only the bins that it needs.
        self.blocks = []
        for filters in original.filters.T.split(BLOCK_MELS):
            used = filters.any(0).nonzero().flatten().tolist() or [0]
            span = slice(used[0], used[-1] + 1)
            self.blocks.append((span, filters[:, span].contiguous()))
        constants = {
            "window": original.window.numpy()[:, None],
            "first_stage": np.stack([first.real, first.imag], 1).reshape(-1, rows),
            "real_stage": np.concatenate([second.real, -second.imag], 2),
            "imaginary_stage": np.concatenate([second.imag, second.real], 2),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, waveforms: Tensor) -> Tensor:
        mels = torch.stack([self._mels(each) for each in waveforms.flatten(end_dim=-2)])
        decibels = 20 * mels.clamp_min(10 ** (SILENCE_DB / 20)).log10()
        return decibels.mT.unflatten(0, waveforms.shape[:-1])

    def _mels(self, waveform: Tensor) -> Tensor:
        """`[sample]` to `[mel, frame]`."""
        frames = self._frames(waveform) * self.window
        halfway = self.first_stage @ frames.reshape(self.first_stage.size(1), -1)
        halfway = halfway.reshape(len(self.real_stage), -1, frames.size(1))
        real, imaginary = self.real_stage @ halfway, self.imaginary_stage @ halfway
        magnitudes = (real * real + imaginary * imaginary).sqrt().flatten(0, 1)
        blocks = [
            bank @ magnitudes.index_select(0, self.places[bins]) for bins, bank in self.blocks
        ]
        return torch.cat(blocks)

    def _frames(self, waveform: Tensor) -> Tensor:
        """`[sample, frame]`. Copying whole hops is far quicker than gathering samples."""
        size, hop = len(self.window), self.hop
        padded = F.pad(waveform[None], (size // 2, size // 2), "reflect")[0]
        count, parts = (len(padded) - size) // hop + 1, math.ceil(size / hop)
        length = (count + parts - 1) * hop
        hops = F.pad(padded[:length], (0, max(0, length - len(padded)))).reshape(-1, hop).T
        return torch.cat([hops[: size - i * hop, i : i + count] for i in range(parts)])


def _log_mel(original: LogMel) -> nn.Module:
    size = len(original.window)
    divisors = [rows for rows in range(1, size + 1) if size % rows == 0]
    rows = min(divisors, key=lambda rows: rows + 2 * size // rows)
    return MatrixLogMel(original, rows) if rows <= LARGEST_DFT_MATRIX else original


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
    geometry = {"stride": original.stride, "padding": original.padding, "groups": original.groups}
    return nn.Sequential(_convolution(weight, original.bias, **geometry), nn.ReLU6())


def _convolution(weight: Tensor, bias: Tensor, groups: int = 1, **geometry: Any) -> nn.Conv2d:
    outputs, inputs, height, width = weight.shape
    layer = nn.Conv2d(inputs * groups, outputs, (height, width), groups=groups, **geometry)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


REPLACEMENTS: dict[type, Callable[[Any], nn.Module]] = {
    LogMel: _log_mel,
    GatedLayer: PointwiseGatedLayer,
    yamnet.Convolution: _yamnet_convolution,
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
