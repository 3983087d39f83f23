"""From encoded frames to the probability of each class, in each frame and in the clip."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sedsep.detection.dropout import Dropout
from sedsep.detection.heads import HeadSettings
from sedsep.training.devices import run_rnn


class Prediction(NamedTuple):
    frames: Tensor
    """`[batch, frame, class]`."""
    clips: Tensor
    """`[batch, class]`."""


class Head(nn.Module):
    """A sequence model from `heads`, a classifier for each frame, and pooling over time."""

    def __init__(self, settings: HeadSettings, width: int, classes: int) -> None:
        super().__init__()
        self.settings, self.width = settings, settings.output_width(width)
        sequence_model = settings.build(width)
        # An RNN needs its own way of being run, and model files know its weights as `rnn`.
        self.rnn: nn.RNNBase | None = None
        if isinstance(sequence_model, nn.RNNBase) and sequence_model.batch_first:
            self.rnn = sequence_model
        else:
            self.sequence_model = sequence_model
        self.dropout = Dropout(settings.dropout)
        self.classify = nn.Linear(self.width, classes)
        self.attend = nn.Linear(self.width, classes) if settings.pooling == "attention" else None

    def forward(self, encoded: Tensor) -> Prediction:
        hidden = self.dropout(self.embeddings(encoded))
        # bfloat16 has too few digits to tell confident scores apart.
        with torch.autocast(hidden.device.type, enabled=False):
            frames = self.classify(hidden).sigmoid()
            # The baselines' attention is normalised over classes, not over time.
            weights = frames if self.attend is None else self.attend(hidden).softmax(-1)
            weights = weights.clamp_min(1e-7)
            return Prediction(frames, (frames * weights).sum(1) / weights.sum(1))

    def embeddings(self, encoded: Tensor) -> Tensor:
        """The classifier's input, `[batch, frame, width]`."""
        hidden = self.sequence_model(encoded) if self.rnn is None else run_rnn(self.rnn, encoded)
        batch, frames, _ = encoded.shape
        self.settings.check_output(hidden, batch=batch, frame=frames, output_width=self.width)
        return hidden.float()
