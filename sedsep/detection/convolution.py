"""Winograd's convolution (Lavin and Gray 2016), with which a CPU trains wide layers faster.

An image is cut into tiles of 4 x 4 outputs, each with its window of inputs. Transformed to
`points`, a window and a kernel only need multiplying point by point: 36 products for a 3 x 3 kernel
in place of 144, and 64 for a 5 x 5 one in place of 400.
"""

import itertools
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

TILE = 4
POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
"""Where polynomials are evaluated, besides at infinity. More points would magnify rounding."""
MIN_PRODUCTS = 256
"""With fewer multiplications for each output, the transforms cost more than they save."""
MIN_FRAMES = 100
"""Shorter clips gain little. They include the probes of `inference/probe.py`, whose figures should
not move with the coarser rounding here, which is about 1e-5 of the largest output."""
CHUNK_TILES = 256
"""So few tiles are transformed at a time that the results stay in the processor's cache."""


class WinogradConv2d(nn.Conv2d):
    """`nn.Conv2d` with an odd kernel and "same" padding, for `[batch, channel, frame, mel]`.

    Only float32 training on a CPU takes the fast path; all else is PyTorch's own convolution.
    """

    def __init__(
        self, inputs: int, outputs: int, kernel: tuple[int, int], groups: int = 1, bias: bool = True
    ) -> None:
        padding = kernel[0] // 2, kernel[1] // 2
        super().__init__(inputs, outputs, kernel, padding=padding, groups=groups, bias=bias)

    def forward(self, images: Tensor) -> Tensor:
        if not self._is_worth_transforming(images):
            return super().forward(images)
        in_time, in_mel = map(_transforms, self.kernel_size)
        weight = self.weight.unflatten(0, (self.groups, -1)).permute(3, 4, 0, 2, 1)
        kernels = _transform(in_time.kernel, in_mel.kernel, weight)
        return _Winograd.apply(images.permute(0, 2, 3, 1), kernels, self.bias).permute(0, 3, 1, 2)

    def _is_worth_transforming(self, images: Tensor) -> bool:
        return (
            self.training
            and images.is_cpu
            and images.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
            and set(self.kernel_size) <= {3, 5}
            and self.weight[0].numel() >= MIN_PRODUCTS
            and images.size(2) >= MIN_FRAMES
            and images.size(3) % TILE == 0
        )


class _Winograd(torch.autograd.Function):
    """From `[clip, frame, mel, input]` and kernels `[point, point, group, input, output]`.

    The backward pass takes the same steps in reverse, each with its matrices transposed.
    """

    @staticmethod
    def forward(ctx: Any, images: Tensor, kernels: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(images, kernels)
        in_time, in_mel = (_transforms(points - TILE + 1) for points in kernels.shape[:2])
        groups, width = kernels.size(2), kernels.size(4)
        outputs = images.new_empty(*images.shape[:3], groups * width)
        for chunk in _chunks(images):
            windows = _transform(in_time.window, in_mel.window, chunk.windows(images, kernels))
            products = windows.flatten(3, 5) @ kernels
            tiles = _transform(in_time.tile, in_mel.tile, products)
            tiled = _as_image(tiles.unflatten(3, windows.shape[3:6]))
            target = outputs[chunk.clips, chunk.frames]
            torch.add(tiled[:, : target.size(1)], 0 if bias is None else bias, out=target)
        return outputs

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        images, kernels = ctx.saved_tensors
        in_time, in_mel = (_transforms(points - TILE + 1) for points in kernels.shape[:2])
        of_images, of_kernels = torch.zeros_like(images), torch.zeros_like(kernels)
        for chunk in _chunks(images):
            windows = _transform(in_time.window, in_mel.window, chunk.windows(images, kernels))
            of_tiles = chunk.tiles(gradient, groups=kernels.size(2))
            of_products = _transform(in_time.tile.T, in_mel.tile.T, of_tiles).flatten(3, 5)
            of_kernels.flatten(0, 2).baddbmm_(
                windows.flatten(3, 5).flatten(0, 2).mT, of_products.flatten(0, 2)
            )
            of_windows = (of_products @ kernels.mT).view_as(windows)
            chunk.add_windows(_transform(in_time.window.T, in_mel.window.T, of_windows), of_images)
        return of_images, of_kernels, gradient.sum((0, 1, 2)) if ctx.needs_input_grad[2] else None


class _Chunk(NamedTuple):
    """Some rows of tiles of `[clip, frame, mel, channel]`.

    Its tiles and windows are `[frame, mel, group, clip, row, column, channel of the group]`.
    """

    clips: slice
    frames: slice

    def tiles(self, images: Tensor, groups: int) -> Tensor:
        return _cut(self._with_margins(images, 0, 0), TILE, TILE, groups)

    def windows(self, images: Tensor, kernels: Tensor) -> Tensor:
        height, width, groups = kernels.shape[:3]
        padded = self._with_margins(images, (height - TILE) // 2, (width - TILE) // 2)
        return _cut(padded, height, width, groups)

    def add_windows(self, windows: Tensor, images: Tensor) -> None:
        """The adjoint of `windows`: add each window to the part of `images` that it came from."""
        height, width, groups, clips, rows, columns, _ = windows.shape
        padded = images.new_zeros(clips, (rows + 1) * TILE, (columns + 1) * TILE, images.size(3))
        places = _cut(padded, height, width, groups)
        # Neighbouring windows overlap, but the same quarters of them do not.
        for quarter in itertools.product((slice(TILE), slice(TILE, None)), repeat=2):
            places[quarter].add_(windows[quarter])
        first, left = self.frames.start - (height - TILE) // 2, (width - TILE) // 2
        target = images[self.clips, max(first, 0) : first + padded.size(1)]
        target += padded.narrow(1, max(-first, 0), target.size(1)).narrow(2, left, images.size(2))

    def _with_margins(self, images: Tensor, frames: int, bands: int) -> Tensor:
        first, stop = self.frames.start - frames, self.frames.stop + frames
        padding = (0, 0, bands, bands, max(-first, 0), max(stop - images.size(1), 0))
        part = images[self.clips, max(first, 0) : stop]
        return F.pad(part, padding) if any(padding) else part


def _chunks(images: Tensor) -> Iterator[_Chunk]:
    """Several small clips make a chunk, and a large clip several chunks."""
    clips, frames, bands, _ = images.shape
    rows, chunk_rows = -(-frames // TILE), max(CHUNK_TILES * TILE // bands, 1)
    chunk_clips = max(chunk_rows // rows, 1)
    edges = np.linspace(0, rows, -(-rows // chunk_rows) + 1).astype(int) * TILE
    for clip in range(0, clips, chunk_clips):
        for first, stop in itertools.pairwise(edges.tolist()):
            yield _Chunk(slice(clip, clip + chunk_clips), slice(first, stop))


def _cut(images: Tensor, height: int, width: int, groups: int) -> Tensor:
    """A view of the windows of this size that start at every tile."""
    windows = images.unflatten(3, (groups, -1)).unfold(1, height, TILE).unfold(2, width, TILE)
    return windows.permute(5, 6, 3, 0, 1, 2, 4)


def _as_image(tiles: Tensor) -> Tensor:
    _, _, _, clips, rows, columns, _ = tiles.shape
    return tiles.permute(3, 4, 0, 5, 1, 2, 6).reshape(clips, rows * TILE, columns * TILE, -1)


def _transform(first: Tensor, second: Tensor, values: Tensor) -> Tensor:
    """Multiply the first two axes of `values` by a matrix each."""
    once = (first @ values.flatten(1)).view(len(first), values.size(1), -1)
    twice = torch.bmm(second.expand(len(first), -1, -1), once)
    return twice.view(len(first), len(second), *values.shape[2:])


class _Transforms(NamedTuple):
    """Along one axis: from a kernel and a window to points, and from points to a tile."""

    kernel: Tensor
    window: Tensor
    tile: Tensor


@cache
def _transforms(taps: int) -> _Transforms:
    points = TILE + taps - 1

    def evaluation(coefficients: int) -> np.ndarray:
        finite = np.vander(POINTS[: points - 1], coefficients, increasing=True)
        return np.vstack([finite, np.eye(coefficients)[-1]])

    matrices = evaluation(taps), np.linalg.inv(evaluation(points)).T, evaluation(TILE).T
    return _Transforms(*(torch.tensor(each, dtype=torch.float32).contiguous() for each in matrices))
