"""What counts as correct, and which metrics matter most."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from sedsep.errors import UserError
from sedsep.scoring.collar import Collar
from sedsep.scoring.counts import MEASURES
from sedsep.scoring.psds import STANDARD_PSDS, Psds

Value = TypeVar("Value", float, np.ndarray)

ERRORS = ("collar_error_rate", "segment_error_rate", "frame_error", "sequence_error")
"""The metrics for which lower is better."""
HEADLINE_CHOICES = (
    *(
        f"{counted}_{measure}{pooling}"
        for counted in ("collar", "segment", "intersection", "tagging")
        for measure in MEASURES
        for pooling in ("", "_micro")
    ),
    *ERRORS,
    *STANDARD_PSDS,
)
SHORTEST_GRID_SECONDS = 1e-6


@dataclass(frozen=True)
class Criteria:
    """The defaults are DCASE task 4's."""

    collar: Collar = field(default_factory=Collar)
    segment_seconds: float = 1.0
    intersection: Psds = STANDARD_PSDS["psds_2020"]
    psds: Mapping[str, Psds] = field(default_factory=STANDARD_PSDS.copy)
    """The PSDS values to report, by metric key."""
    frame_seconds: float = 0.01
    """The grid on which `frame_error` is counted."""
    headline: tuple[str, ...] = ("collar_f1", "psds_2020", "psds1", "psds2")
    """The metrics that a report leads with, and that tuning improves."""

    def __post_init__(self) -> None:
        if not self.segment_seconds > 0:
            raise UserError("a segment must last longer than 0 seconds.")
        if not self.frame_seconds >= SHORTEST_GRID_SECONDS:
            raise UserError("a frame must last at least a microsecond.")

    @property
    def tuned_metrics(self) -> tuple[str, ...]:
        """PSDS2 hardly depends on timing, so it counts only if it is the whole headline."""
        return tuple(key for key in self.headline if key != "psds2") or self.headline

    def objective(self, metrics: Mapping[str, Value]) -> Value:
        """The mean of `tuned_metrics`, with 1 minus each error. An undefined metric adds 0."""
        terms = [as_gain(key, metrics[key]) for key in self.tuned_metrics if key in metrics]
        return np.nansum(terms, axis=0) / len(self.tuned_metrics)


DCASE = Criteria()


def as_gain(key: str, value: Value) -> Value:
    """A metric's value on a scale where higher is better."""
    return 1 - value if key in ERRORS else value
