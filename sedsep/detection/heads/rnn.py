"""The bidirectional RNN of a CRNN."""

from typing import Literal

from pydantic import PositiveInt
from torch import nn

from sedsep.detection.heads import HeadSettings


class Settings(HeadSettings):
    type: str = "rnn"
    rnn: Literal["gru", "lstm"] = "gru"
    """An LSTM is faster on a CPU, where PyTorch has no fused GRU."""
    hidden: PositiveInt = 128
    layers: PositiveInt = 2

    def build(self, width: int) -> nn.Module:
        kind = nn.GRU if self.rnn == "gru" else nn.LSTM
        return kind(width, self.hidden, self.layers, batch_first=True, bidirectional=True)

    def output_width(self, width: int) -> int:
        return 2 * self.hidden
