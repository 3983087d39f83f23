"""False alarms on background: the clips of a set that have no true event."""

import numpy as np

from sedsep.scoring.events import Events
from sedsep.scoring.reference import Reference

SECONDS_PER_HOUR = 3600


class BackgroundAlarms:
    """Every detection in such a clip is a false alarm, whatever its class."""

    def __init__(self, reference: Reference, found: Events) -> None:
        is_background = reference.events.per_clip(reference.shape).sum(1) == 0
        self.alarms = found.per_clip(reference.shape).sum(1) * is_background
        self.seconds = reference.durations * is_background

    def per_hour(self, weights: np.ndarray) -> np.ndarray:
        """The rate for each row of clip `weights`, or NaN for a row without background."""
        hours = weights @ self.seconds / SECONDS_PER_HOUR
        return weights @ self.alarms / np.where(hours > 0, hours, np.nan)
