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
        # Under autocast cuDNN runs an RNN in float16, in which its small gradients vanish.
        with torch.autocast("cuda", enabled=False):
            hidden = self.rnn(encoded if encoded.is_cpu else encoded.float())[0]
        hidden = self.dropout(hidden.float())
        # bfloat16 has too few digits to tell confident scores apart.
        with torch.autocast(hidden.device.type, enabled=False):
            frames = self.classify(hidden).sigmoid()
            # The baselines' attention is normalised over classes, not over time.
            weights = frames if self.attend is None else self.attend(hidden).softmax(-1)
            weights = weights.clamp_min(1e-7)
            return Prediction(frames, (frames * weights).sum(1) / weights.sum(1))
