"""Middle integration: one CNN encodes each signal, and the results are joined before the RNN."""

from torch import Tensor, nn

from sedsep.detection.config import DetectorConfig
from sedsep.fusion.rules import Rules, one_by_one


class SharedEncoder(nn.Module):
    """A linear layer brings the concatenated encodings back to the width of one."""

    def __init__(self, config: DetectorConfig, signals: int) -> None:
        super().__init__()
        width = config.encoder.width(config.features.mels)
        self.shared = config.encoder.build(1, config.features.mels)
        self.project = nn.Linear(signals * width, width)

    def forward(self, features: Tensor) -> Tensor:
        encoded = self.shared(one_by_one(features)).unflatten(0, features.shape[:2])
        return self.project(encoded.transpose(1, 2).flatten(2))


RULES = Rules("from scratch", encoder=SharedEncoder)
