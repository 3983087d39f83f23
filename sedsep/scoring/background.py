"""False alarms on background: the clips of a set that have no true event."""

from sedsep.scoring.error_rates import Rate
from sedsep.scoring.events import Events
from sedsep.scoring.psds import SECONDS_PER_HOUR
from sedsep.scoring.reference import Reference


def background_alarms_per_hour(reference: Reference, found: Events) -> Rate:
    """Every detection in such a clip is a false alarm, whatever its class."""
    is_background = reference.events.per_clip(reference.shape).sum(1) == 0
    alarms = found.per_clip(reference.shape).sum(1)
    return Rate(alarms * is_background, reference.durations * is_background / SECONDS_PER_HOUR)
