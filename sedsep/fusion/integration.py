"""Early and middle integration: detectors that take separated sources beside the mixture."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn

from sedsep.detection.config import DetectorConfig
from sedsep.detection.detector import Detector
from sedsep.detection.encoders import Encoder

Integration = Literal["early", "middle", "late"]


class SharedEncoder(nn.Module):
    """One CNN encodes each signal; a linear layer brings their concatenation to its width."""

    def __init__(self, config: DetectorConfig, signals: int) -> None:
        super().__init__()
        width = config.encoder.width(config.features.mels)
        self.shared = Encoder(config.encoder, signals=1)
        self.project = nn.Linear(signals * width, width)

    def forward(self, features: Tensor) -> Tensor:
        encoded = self.shared(features.flatten(0, 1).unsqueeze(1)).unflatten(0, features.shape[:2])
        return self.project(encoded.transpose(1, 2).flatten(2))


def build_detector(
    config: DetectorConfig,
    classes: Sequence[str],
    sample_rate: int,
    integration: Integration | None = None,
    sources: int = 0,
) -> Detector:
    """Late integration, like none, needs only the plain detector."""
    encoder: nn.Module | None = None
    if integration == "early":
        encoder = Encoder(config.encoder, signals=1 + sources)
    elif integration == "middle":
        encoder = SharedEncoder(config, signals=1 + sources)
    return Detector(config, classes, sample_rate, encoder)
