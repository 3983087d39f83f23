"""From encoded frames to the probability of each class, in each frame and in the clip."""

from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from sedsep.config import Config
from sedsep.detection.dropout import Dropout


class HeadConfig(Config):
    rnn: Literal["gru", "lstm"] = "gru"
    """PyTorch has a fused LSTM for the CPU, and no fused GRU."""
    hidden: PositiveInt = 128
    layers: PositiveInt = 2
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.5
    pooling: Literal["attention", "linear_softmax"] = "attention"


class Prediction(NamedTuple):
    frames: Tensor
    """`[batch, frame, class]`."""
    clips: Tensor
    """`[batch, class]`."""


class Head(nn.Module):
    def __init__(self, config: HeadConfig, width: int, classes: int) -> None:
        super().__init__()
        kind = nn.GRU if config.rnn == "gru" else nn.LSTM
        self.rnn = kind(width, config.hidden, config.layers, batch_first=True, bidirectional=True)
        self.dropout = Dropout(config.dropout)
        self.classify = nn.Linear(2 * config.hidden, classes)
        attends = config.pooling == "attention"
        self.attend = nn.Linear(2 * config.hidden, classes) if attends else None

    def forward(self, encoded: Tensor) -> Prediction:
        hidden = self.dropout(self._recur(encoded).float())
        # bfloat16 has too few digits to tell confident scores apart.
        with torch.autocast(hidden.device.type, enabled=False):
            frames = self.classify(hidden).sigmoid()
            # The baselines' attention is normalised over classes, not over time.
            weights = frames if self.attend is None else self.attend(hidden).softmax(-1)
            weights = weights.clamp_min(1e-7)
            return Prediction(frames, (frames * weights).sum(1) / weights.sum(1))

    def _recur(self, encoded: Tensor) -> Tensor:
        if encoded.is_cpu and isinstance(self.rnn, nn.LSTM):
            return self.rnn(encoded)[0]
        # Under autocast cuDNN would use float16, in which an RNN's small gradients vanish, and a
        # CPU's GRU would be slower. It is quickest on input that lies in memory frame by frame.
        by_frame = encoded.transpose(0, 1).float().contiguous().transpose(0, 1)
        with torch.autocast(encoded.device.type, enabled=False):
            return self.rnn(by_frame)[0]
