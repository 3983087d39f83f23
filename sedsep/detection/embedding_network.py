"""A network that scores the classes from a pretrained encoder's embeddings alone.

Given both embeddings and log-mels, one network leans on the embeddings, which are easier to learn
from, and places edges badly. Two networks that learn apart each do their own job, and their
geometric mean has the classes of one and the edges of the other.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from sedsep.detection.dropout import Dropout
from sedsep.detection.head import Head, Prediction
from sedsep.detection.heads import HeadSettings

WIDTH = 128
DROPOUT = 0.3


class EmbeddingNetwork(nn.Module):
    def __init__(self, settings: HeadSettings, embedding_width: int, classes: int) -> None:
        super().__init__()
        self.dropout = Dropout(DROPOUT)
        self.project = nn.Linear(embedding_width, WIDTH)
        self.head = Head(settings, WIDTH, classes)

    def forward(self, embeddings: Tensor, frames: int) -> Prediction:
        """`embeddings` are `[batch, signal, step, width]`, and only the first signal is scored."""
        return self.head(self.encode(embeddings, frames))

    def encode(self, embeddings: Tensor, frames: int) -> Tensor:
        """The head's input, `[batch, frame, WIDTH]`."""
        return stretched(self.project(self.dropout(embeddings[:, 0])), frames)


def stretched(steps: Tensor, frames: int) -> Tensor:
    """`[batch, step, width]` to `[batch, frame, width]`, by linear interpolation."""
    return steps if steps.size(1) == frames else F.interpolate(steps.mT, frames, mode="linear").mT
