"""Early and middle integration: detectors that take separated sources beside the mixture."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn

from sedsep.detection.config import DetectorConfig
from sedsep.detection.detector import Detector
from sedsep.fusion import Integration
from sedsep.fusion.fine_tuning import one_by_one


class SharedEncoder(nn.Module):
    """One CNN encodes each signal; a linear layer brings their concatenation to its width."""

    def __init__(self, config: DetectorConfig, signals: int) -> None:
        super().__init__()
        width = config.encoder.width(config.features.mels)
        self.shared = config.encoder.build(1, config.features.mels)
        self.project = nn.Linear(signals * width, width)

    def forward(self, features: Tensor) -> Tensor:
        encoded = self.shared(one_by_one(features)).unflatten(0, features.shape[:2])
        return self.project(encoded.transpose(1, 2).flatten(2))


def build_detector(
    config: DetectorConfig,
    classes: Sequence[str],
    sample_rate: int,
    integration: Integration | None = None,
    sources: int = 0,
    embedding_width: int = 0,
) -> Detector:
    """The other integrations, like none, need only the plain detector."""
    encoders: dict[Integration | None, Callable[[], nn.Module]] = {
        "early": lambda: config.encoder.build(1 + sources, config.features.mels),
        "middle": lambda: SharedEncoder(config, signals=1 + sources),
    }
    return Detector(config, classes, sample_rate, encoders.get(integration), embedding_width)
