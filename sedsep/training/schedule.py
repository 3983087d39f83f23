"""How long training lasts, and its learning rate along the way."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from sedsep.config import Config

Fraction = Annotated[float, Field(ge=0, le=1)]


class TrainingConfig(Config):
    epochs: PositiveInt
    min_steps: NonNegativeInt = 0
    """This and `max_steps` bound the number of steps, so one file suits data of any size."""
    max_steps: PositiveInt | None = None
    validations: PositiveInt = 10
    """How many times to validate, evenly spaced. The best weights are kept."""
    patience: PositiveInt | None = None
    """Early stopping: stop after this many validations without improvement."""
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    warmup: Fraction = 0.0
    """The fraction of training over which the learning rate ramps up."""
    decay: Literal["none", "linear"] = "none"
    half_life: PositiveInt | None = None
    """Exponential decay: the learning rate halves every this many steps."""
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
    """The mean teacher's ramp-up from exp(-5) to 1 over the first `length` of training."""
    return math.exp(-5 * (1 - progress / length) ** 2) if progress < length else 1.0
