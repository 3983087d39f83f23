"""Early integration: the mixture and its sources are the channels of the first convolution."""

from sedsep.fusion.rules import Rules

RULES = Rules(
    "from scratch",
    encoder=lambda config, signals: config.encoder.build(signals, config.features.mels),
)
