"""YAMNet, Google's AudioSet tagger: a MobileNet v1 on log-mel patches, with 8-bit weights.

`yamnet_file` reads the weights. The network is frozen, so nothing here has gradients.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedsep.features.logmel import magnitude
from sedsep.training.devices import forced_precision, mixed_precision

SAMPLE_RATE = 16_000
WINDOW, HOP, FFT_SIZE, MELS = 400, 160, 512, 64
LOG_OFFSET = 0.001
PATCH_SPECTRA, PATCH_HOP = 96, 48
EMBEDDING_WIDTH, CLASSES = 1024, 521
BLOCKS = (
    *[(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)],
    *[(512, 1)] * 5,
    *[(1024, 2), (1024, 1)],
)
"""The output channels and the stride of each depthwise-separable block."""
INPUT_ZERO = 144
"""The byte that stands for a log-mel of 0. In all later layers it is the byte 0."""


class Convolution(nn.Module):
    """A convolution and ReLU6, in floating point or, as the original computes, in bytes."""

    weight_scale: Tensor
    input_scale: Tensor
    output_scale: Tensor

    def __init__(self, inputs: int, outputs: int, size: int, stride: int, groups: int) -> None:
        super().__init__()
        self.stride, self.padding, self.groups = [stride] * 2, [size // 2] * 2, groups
        self.input_zero = INPUT_ZERO if inputs == 1 else 0
        self.weight = _frozen(outputs, inputs // groups, size, size, dtype=torch.int8)
        self.bias = _frozen(outputs)
        self.register_buffer("weight_scale", torch.ones(outputs))
        self.register_buffer("input_scale", torch.ones(()))
        self.register_buffer("output_scale", torch.ones(()))

    def forward(self, images: Tensor) -> Tensor:
        if images.dtype == torch.uint8:
            # A byte's range is that of ReLU6, so rounding to bytes is the activation too.
            return torch.ops.onednn.qconv_pointwise(images, *self._onednn_arguments)
        weight = self.weight * self.weight_scale.view(-1, 1, 1, 1)
        geometry = self.stride, self.padding, 1, self.groups
        return F.conv2d(images, weight, self.bias, *geometry).clamp_(0, 6)

    @cached_property
    def _onednn_arguments(self) -> tuple:
        inputs = float(self.input_scale), self.input_zero
        geometry = self.stride, self.padding, [1, 1], self.groups
        packed = torch.ops.onednn.qconv_prepack(self.weight, self.weight_scale, *inputs, *geometry)
        weights = packed, self.weight_scale, torch.zeros(len(self.weight), dtype=torch.long)
        outputs = float(self.output_scale), 0, None
        no_activation: tuple = "none", [], ""
        return *inputs, *weights, self.bias, *geometry, *outputs, *no_activation


class Yamnet(nn.Module):
    """Its methods are applied in order: `log_mel`, `feature_maps` of `patches`, and `logits`."""

    window: Tensor
    mel_filters: Tensor
    class_scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.zeros(WINDOW))
        self.register_buffer("mel_filters", torch.zeros(FFT_SIZE // 2 + 1, MELS))
        layers, channels = [Convolution(1, 32, 3, 2, 1)], 32
        for outputs, stride in BLOCKS:
            layers.append(Convolution(channels, channels, 3, stride, groups=channels))
            layers.append(Convolution(channels, outputs, 1, 1, groups=1))
            channels = outputs
        self.layers = cast(Sequence[Convolution], nn.ModuleList(layers))
        self.class_weight = _frozen(CLASSES, EMBEDDING_WIDTH, dtype=torch.int8)
        self.class_bias = _frozen(CLASSES)
        self.register_buffer("class_scale", torch.ones(()))

    def log_mel(self, waveforms: Tensor) -> Tensor:
        """`[clip, sample]` at 16 kHz to `[clip, frame, mel]`. Frame `i` starts at `i * HOP`."""
        # A CPU is quickest on one spectrogram at a time, which stays in its cache.
        parts = waveforms.split(1) if waveforms.is_cpu else [waveforms]
        with torch.autocast(waveforms.device.type, enabled=False):
            frames = (part.unfold(1, WINDOW, HOP) * self.window for part in parts)
            mels = [magnitude(torch.fft.rfft(each, FFT_SIZE)) @ self.mel_filters for each in frames]
        return torch.cat(mels).add_(LOG_OFFSET).log_()

    def feature_maps(self, log_mels: Tensor, blocks: tuple[int, ...]) -> list[Tensor]:
        """`[image, frame, mel]` to the outputs of these `blocks`, `[image, time, band, channel]`.

        Blocks count from 1. The numbers of frames and mels are multiples of the blocks' strides.
        """
        # At a stride of 2, TensorFlow pads only the far side and PyTorch in effect only the near
        # one. Mirroring the image and the kernels is cheaper than padding every such layer.
        images = log_mels.flip(1, 2).unsqueeze(3).permute(0, 3, 1, 2)
        if in_bytes := computes_in_bytes(images.device):
            images = images.div(self.layers[0].input_scale).add_(INPUT_ZERO)
            images = images.round_().clamp_(0, 255).byte()
        maps = []
        with mixed_precision(images.device):
            for index, layer in enumerate(self.layers[: 2 * max(blocks) + 1]):
                images = layer(images)
                if index / 2 in blocks:
                    values = images.permute(0, 2, 3, 1).flip(1, 2).float()
                    maps.append(values.mul_(layer.output_scale) if in_bytes else values)
        return maps

    def embeddings(self, patches: Tensor) -> Tensor:
        """`[..., PATCH_SPECTRA, mel]` to `[..., EMBEDDING_WIDTH]`."""
        (last,) = self.feature_maps(patches.flatten(end_dim=-3), (len(BLOCKS),))
        return last.mean((1, 2)).unflatten(0, patches.shape[:-2])

    def logits(self, embeddings: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            return F.linear(embeddings, self.class_weight * self.class_scale, self.class_bias)


def centred(waveforms: Tensor, frames: int) -> Tensor:
    """Pad or cut `[clip, sample]` to `frames` log-mel frames, each centred on its own hop."""
    margin = (WINDOW - HOP) // 2
    return F.pad(waveforms, (margin, frames * HOP + margin - waveforms.size(1)))


def patches(log_mels: Tensor) -> Tensor:
    """`[clip, frame, mel]` to half-overlapping `[clip, patch, PATCH_SPECTRA, mel]`.

    The classifier has learnt to rely on the padding at a patch's edges. Given a whole clip as one
    image, it calls most sounds music.
    """
    return log_mels.unfold(1, PATCH_SPECTRA, PATCH_HOP).mT


def join_patches(values: Tensor) -> Tensor:
    """`[clip, patch, step, width]` to `[clip, step, width]`, averaged where patches overlap."""
    early, late = values.chunk(2, dim=2)
    between = late[:, :-1].lerp(early[:, 1:], 0.5)
    return torch.cat([early[:, :1], between, late[:, -1:]], dim=1).flatten(1, 2)


def computes_in_bytes(device: torch.device) -> bool:
    """Bytes are two to three times as fast.

    Without VNNI instructions, a sum of two products saturates at 16 bits. YAMNet's activations are
    seldom that large, so its scores still follow the original's more closely than in floats.
    """
    return device.type == "cpu" and not forced_precision() and torch.cpu._is_avx2_supported()


def _frozen(*shape: int, dtype: torch.dtype = torch.float32) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape, dtype=dtype), requires_grad=False)
