"""What a model file keeps of a class's results on the tuning set."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from sedsep.config import Config
from sedsep.scoring.events import ratio

CURVE_COLUMNS = ("threshold", "precision", "recall", "false_alarms_per_hour", "detections")
KNOTS = np.array([-5.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 5.0, 8.0, 14.0])
"""The log odds of the scores at which a calibration bends. Model files depend on these values."""


class Curve(Config):
    """Precision against recall, as counts at falling cutoffs, and the calibration of scores."""

    cutoffs: tuple[float, ...]
    hits: tuple[NonNegativeInt, ...]
    """How many of the candidates that score above each cutoff match a true event."""
    false_alarms: tuple[NonNegativeInt, ...]
    true_events: NonNegativeInt
    hours: PositiveFloat
    calibration: tuple[float, ...] = Field(min_length=len(KNOTS), max_length=len(KNOTS))
    """The log odds that a detection is right, at each of `KNOTS`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.cutoffs) == len(self.hits) == len(self.false_alarms):
            raise ValueError("each cutoff needs its hits and its false alarms")
        if (np.diff(self.calibration) <= 0).any():
            raise ValueError("calibration must rise with the score")
        return self

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        """The probability that a detection with each of these mean scores is right."""
        return _probability(np.interp(log_odds(scores), KNOTS, self.calibration))

    def cutoff(self, confidence: float) -> float:
        """The score above which detections have more than this `confidence`."""
        odds = np.interp(log_odds(confidence), self.calibration, KNOTS, -50, 50)
        return float(_probability(odds))

    def table(self) -> pd.DataFrame:
        """A row for each cutoff. `threshold` is the confidence that it corresponds to."""
        hits, false_alarms = np.array(self.hits, int), np.array(self.false_alarms, int)
        columns = (
            self.confidence(np.array(self.cutoffs)),
            hits / (hits + false_alarms),
            ratio(hits, np.array(self.true_events)),
            false_alarms / self.hours,
            hits + false_alarms,
        )
        return pd.DataFrame(dict(zip(CURVE_COLUMNS, columns, strict=True)))


def log_odds(probabilities: np.ndarray | float) -> np.ndarray:
    clipped = np.clip(np.asarray(probabilities, float), 1e-15, 1 - 1e-15)
    return np.log(clipped) - np.log1p(-clipped)


def _probability(odds: np.ndarray) -> np.ndarray:
    """The logistic function. SciPy's is slow to import, and `detect` does without it."""
    return np.exp(-np.logaddexp(0, -odds))
