"""Dropout that does not spend most of a CPU's training step on random numbers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 256


class Dropout(nn.Module):
    """One random byte decides each element, so on a CPU the rate is rounded to 1/256."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        if not values.is_cpu:
            return F.dropout(values, self.rate)
        kept = round((1 - self.rate) * LEVELS)
        return values * _mask(values, kept).mul_(LEVELS / kept)


def _mask(like: Tensor, kept: int) -> Tensor:
    words = torch.empty(-(-like.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    chosen = words.view(torch.uint8)[: like.numel()].le_(kept - 1)
    mask = torch.empty_like(like)
    mask.as_strided([like.numel()], [1]).copy_(chosen)
    return mask
