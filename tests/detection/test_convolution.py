"""Winograd's convolution against PyTorch's, in float64."""

import pytest
import torch
import torch.nn.functional as F

from sedsep.detection import convolution
from sedsep.detection.convolution import WinogradConv2d


@pytest.mark.parametrize(("kernel", "groups"), [((3, 3), 1), ((5, 5), 2), ((5, 3), 2)])
@pytest.mark.parametrize(("frames", "bands"), [(1, 4), (7, 4), (8, 12), (22, 8)])
def test_outputs_and_gradients_are_those_of_a_convolution(
    monkeypatch, kernel, groups, frames, bands
):
    # With so few tiles, the small clips share a chunk and the large ones are split.
    monkeypatch.setattr(convolution, "CHUNK_TILES", 4)
    monkeypatch.setattr(convolution, "MIN_FRAMES", 1)
    torch.manual_seed(0)
    layer = WinogradConv2d(32 * groups, 6, kernel, groups)
    images = torch.randn(3, 32 * groups, frames, bands, requires_grad=True)
    inputs = images, layer.weight, layer.bias
    expected = F.conv2d(*(each.double() for each in inputs), padding="same", groups=groups)
    with monkeypatch.context() as patch:
        patch.delattr(F, "conv2d")
        outputs = layer(images)
    direction = torch.randn_like(outputs)
    ours, theirs = ((y, *torch.autograd.grad(y, inputs, direction)) for y in (outputs, expected))
    for mine, right in zip(ours, theirs, strict=True):
        torch.testing.assert_close(
            mine, right.float(), atol=1e-4 * right.abs().max().item(), rtol=0
        )


def test_inference_is_pytorchs_own_convolution():
    layer, images = WinogradConv2d(32, 6, (3, 3)).eval(), torch.randn(2, 32, 200, 8)
    assert torch.equal(layer(images), F.conv2d(images, layer.weight, layer.bias, padding=1))
