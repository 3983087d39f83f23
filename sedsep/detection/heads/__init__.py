"""Sequence models for the detector's head, a module each, which YAML's `head.type` selects."""

from abc import abstractmethod
from typing import Annotated, Literal

from pydantic import Field
from torch import nn

from sedsep.network_settings import TypedSettings


class HeadSettings(TypedSettings):
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.5
    """Applied to the sequence model's output, before the classifier."""
    pooling: Literal["attention", "linear_softmax"] = "attention"
    """How frame scores are pooled into clip scores, to learn from weak labels."""

    @abstractmethod
    def build(self, width: int) -> nn.Module:
        """A module from `[batch, frame, width]` to `[batch, frame, output_width(width)]`."""

    def output_width(self, width: int) -> int:
        return width
