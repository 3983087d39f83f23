"""What the labels say about the events: their lengths, their gaps and their number."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

SHORT_QUANTILE = 0.1
# Labels that are drawn by hand overlap a little where one sound follows another.
MAX_OVERLAPPING_SHARE = 0.002
FEWEST_EVENTS_WITHOUT_OVERLAP = 20
GRAZING_SHARE = 0.1
"""An overlap of less than this share of an event's length does not count."""
SERIES_LENGTHS = 30
"""Events come in series if most follow another within this many times their length."""
SEQUENCE_COVERAGE, SEQUENCE_CHANGES = 0.2, 0.3


@dataclass(frozen=True)
class EventStatistics:
    """Times are in seconds."""

    count: int
    classes: int
    median_length: float
    short_length: float
    """A tenth of the events are shorter than this."""
    short_gap: float
    """A tenth of the events are followed by the next within this time. It may be infinite."""
    period: float
    """The median time from one onset to the next. It is infinite if most events stand alone."""
    coverage: float
    """The share of the labelled time that events fill."""
    never_overlap: bool
    """Whether there are several classes, and they sound one at a time."""
    changing: float
    """The share of the events that follow one of another class in their file."""
    seconds: float
    """The labelled time."""

    @property
    def come_in_series(self) -> bool:
        return self.period < SERIES_LENGTHS * self.median_length

    @property
    def fill_a_sequence(self) -> bool:
        """Whether the recordings are mostly one event after another, as in a song."""
        return (
            self.never_overlap
            and self.coverage > SEQUENCE_COVERAGE
            and self.changing > SEQUENCE_CHANGES
        )

    @classmethod
    def of(cls, sounds: pd.DataFrame, seconds: float) -> "EventStatistics":
        """`sounds` has a row for each event: its `path`, `start`, `duration` and `label`."""
        sounds = sounds.assign(end=sounds["start"] + sounds["duration"])
        sounds = sounds.sort_values(["path", "start"], ignore_index=True)
        lengths, files = sounds["duration"], sounds.groupby("path")
        ended = files["end"].cummax().groupby(sounds["path"]).shift()
        gaps = (sounds["start"] - ended).fillna(np.inf)
        # Events that touch or overlap have no gap to resolve.
        apart = gaps.where(gaps > 1e-6, np.inf)
        classes = sounds["label"].nunique()
        overlapping = (-gaps > GRAZING_SHARE * lengths).mean()
        can_tell = classes > 1 and len(sounds) >= FEWEST_EVENTS_WITHOUT_OVERLAP
        return cls(
            count=len(sounds),
            classes=classes,
            median_length=float(lengths.median()),
            short_length=_quantile(lengths, SHORT_QUANTILE),
            short_gap=_quantile(apart, SHORT_QUANTILE),
            period=_quantile(files["start"].diff().fillna(np.inf), 0.5),
            coverage=float((lengths + gaps.clip(upper=0)).clip(lower=0).sum() / seconds),
            never_overlap=bool(can_tell and overlapping <= MAX_OVERLAPPING_SHARE),
            changing=float(
                (files["label"].shift().fillna(sounds["label"]) != sounds["label"]).mean()
            ),
            seconds=seconds,
        )


def _quantile(values: pd.Series, share: float) -> float:
    # Interpolating would turn infinite values into NaN.
    return float(np.quantile(values, share, method="lower"))
