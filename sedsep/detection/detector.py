"""A convolutional recurrent detector, with its front end."""

from collections.abc import Sequence

from torch import Tensor, nn

from sedsep.detection.config import DetectorConfig
from sedsep.detection.encoders import Encoder
from sedsep.detection.head import Head, Prediction
from sedsep.detection.scaling import Scaler
from sedsep.features.logmel import LogMel


class Detector(nn.Module):
    """`front_end`, `scaler` and `forward` follow one another; training steps in between them."""

    def __init__(
        self,
        config: DetectorConfig,
        classes: Sequence[str],
        sample_rate: int,
        encoder: nn.Module | None = None,
    ) -> None:
        """`encoder` stands in for the configured one, to take separated sources too."""
        super().__init__()
        self.config, self.classes = config, list(classes)
        self.frame_seconds = config.frame_seconds(sample_rate)
        self.front_end = LogMel(config.features, sample_rate)
        self.scaler = Scaler(config.scaling, config.features.mels)
        self.encoder = encoder or Encoder(config.encoder, signals=1)
        self.head = Head(config.head, config.encoder.width(config.features.mels), len(classes))
        if config.initialisation == "dcase2020":
            self.apply(_initialise_as_in_2020)

    def forward(self, scaled: Tensor) -> Prediction:
        """`scaled` is `[batch, signal, frame, mel]`, with the mixture as its first signal."""
        return self.head(self.encoder(scaled))


def _initialise_as_in_2020(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d):
        nn.init.xavier_uniform_(module.weight, gain=2**0.5)
    elif isinstance(module, nn.BatchNorm2d):
        nn.init.normal_(module.weight, 1, 0.02)
    elif isinstance(module, nn.Linear):
        nn.init.normal_(module.weight, 0, 0.01)
    elif isinstance(module, nn.RNNBase):
        for weight in module.parameters():
            if weight.ndim > 1:
                nn.init.orthogonal_(weight)
    if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)
