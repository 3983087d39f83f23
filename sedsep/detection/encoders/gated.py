"""The CNN of the DCASE 2020 and 2021 baselines."""

from typing import Annotated

from pydantic import Field
from torch import Tensor, nn

from sedsep.detection.convolution import WinogradConv2d
from sedsep.detection.dropout import Dropout
from sedsep.detection.encoders import EncoderSettings


class Settings(EncoderSettings):
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.5

    def layers(self, inputs: int) -> list[nn.Module]:
        shapes = zip((inputs, *self.channels), self.channels, self.pooling, strict=False)
        return [GatedLayer(*shape, self.dropout) for shape in shapes]


class GatedLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, pooling: tuple[int, int], dropout: float) -> None:
        super().__init__()
        self.convolution = WinogradConv2d(inputs, outputs, (3, 3))
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.99)
        self.linear = nn.Linear(outputs, outputs)
        self.dropout = Dropout(dropout)
        self.pool = nn.AvgPool2d(pooling)

    def forward(self, images: Tensor) -> Tensor:
        normalised = self.norm(self.convolution(images)).permute(0, 2, 3, 1)
        # The baselines call this a GLU, although the sigmoid has no weights of its own.
        gated = self.linear(normalised) * normalised.sigmoid()
        return self.pool(self.dropout(gated).permute(0, 3, 1, 2))
