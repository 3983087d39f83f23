"""How long training lasts, and its learning rate along the way."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sedsep.config import Config

Fraction = Annotated[float, Field(ge=0, le=1)]


class TrainingConfig(Config):
    epochs: PositiveInt
    min_steps: NonNegativeInt = 0
    """With `max_steps`, bounds what `epochs` comes to, so that one file suits any size of data."""
    max_steps: PositiveInt | None = None
    validations: PositiveInt = 10
    """How many times to validate, evenly spaced. The best weights are kept."""
    patience: PositiveInt | None = None
    """Stop once this many validations in a row have not been the best."""
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    warmup: Fraction = 0.0
    """The share of training over which the rate rises by `ramp`."""
    decay: Literal["none", "linear"] = "none"
    half_life: PositiveInt | None = None
    """Steps after which the rate has halved."""
    weight_decay: NonNegativeFloat = 0.0
    max_gradient_norm: PositiveFloat | None = None

    def steps(self, steps_per_epoch: int) -> int:
        steps = max(self.epochs * steps_per_epoch, self.min_steps)
        return min(steps, self.max_steps or steps)

    def rate(self, step: int, steps: int) -> float:
        rate = self.learning_rate * ramp(step / steps, self.warmup)
        if self.decay == "linear":
            rate *= 1 - step / steps
        return rate * 0.5 ** (step / self.half_life) if self.half_life else rate


def ramp(progress: float, length: float) -> float:
    """The mean teacher's rise from exp(-5) to 1 over the first `length` of training."""
    return math.exp(-5 * (1 - progress / length) ** 2) if progress < length else 1.0
