"""Events, active time and recorded time, for each class in each group of recordings or hours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.labels.cells import escape_formula, escape_name
from sedsep.limits import MAX_TABLE_ROWS
from sedsep.scoring.events import Events, expand

CLOCK_KEYS = ("day", "hour", "hour_of_day")
KEYS = ("recording", "folder", *CLOCK_KEYS)
# Every time zone's hours and days begin on a quarter of an hour of UTC.
SLOT_SECONDS = 900
DECIMALS = 6


@dataclass(frozen=True)
class Recorded:
    seconds: float | None = None
    """None where the recording's length is unknown."""
    start: datetime | None = None


def count_events(
    events: pd.DataFrame,
    recordings: Mapping[str, Recorded],
    by: Sequence[str],
    classes: Sequence[str],
    zone: tzinfo | None = None,
) -> pd.DataFrame:
    """A row for each class in each group that was recorded. `by` holds some of `KEYS`.

    An event counts once, where it begins. Its active time is divided among the hours that it
    spans, and time in which events of one class overlap counts once.
    """
    names = pd.Index(list(recordings))
    events = events[events.filename.isin(names) & events.event_label.isin(classes)]
    found = Events(
        names.get_indexer(events.filename),
        pd.Index(classes).get_indexer(events.event_label),
        events.onset.to_numpy(float),
        events.offset.to_numpy(float),
        np.zeros(len(events), int),
    )
    known = np.array([each.seconds for each in recordings.values()], float)
    heard = np.zeros(len(names))
    np.maximum.at(heard, found.clip, found.offset)
    seconds = np.where(np.isnan(known), heard, known)
    starts = np.array([_epoch_seconds(each.start) for each in recordings.values()])
    slots = _Slots(starts, seconds)
    group, groups = pd.MultiIndex.from_frame(slots.keys(names, by, zone)).factorize(sort=True)
    if len(groups) * len(classes) > MAX_TABLE_ROWS:
        raise UserError(
            f"The table would have {len(groups) * len(classes):,} rows, and the limit is "
            f"{MAX_TABLE_ROWS:,}. Choose classes with --class, or a coarser --by."
        )

    def total(slot: np.ndarray, label: np.ndarray, amounts: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(group[slot] * len(classes) + label, amounts, len(groups) * len(classes))

    merged = found.merged()
    event, slot, active = slots.divide(merged.clip, merged.onset, merged.offset)
    hours = np.bincount(group, np.where(np.isnan(known[slots.clip]), np.nan, slots.seconds)) / 3600
    files = pd.Series(slots.clip).groupby(group).nunique().to_numpy()
    table = groups.repeat(len(classes)).to_frame(index=False, name=list(by))
    table["event_label"] = np.tile(np.array(classes, object), len(groups))
    table["events"] = total(slots.at(found.clip, found.onset), found.label)
    table["active_seconds"] = total(slot, merged.label[event], active).astype(float)
    table["recordings"] = files.repeat(len(classes))
    table["hours_recorded"] = hours.repeat(len(classes))
    table["events_per_hour"] = table.events / table.hours_recorded
    return table


def _epoch_seconds(start: datetime | None) -> float:
    """A time without a zone is taken as UTC, so that it is counted as it was written."""
    return start.replace(tzinfo=start.tzinfo or UTC).timestamp() if start else 0.0


class _Slots:
    """The recordings, cut at each quarter of an hour. No slot lies in two hours or days."""

    def __init__(self, starts: np.ndarray, seconds: np.ndarray) -> None:
        first, self._lead = np.divmod(starts, SLOT_SECONDS)
        self._counts = np.ceil((self._lead + seconds) / SLOT_SECONDS).astype(int).clip(min=1)
        self._firsts = np.cumsum(self._counts) - self._counts
        self.clip, number = expand(np.zeros_like(self._counts), self._counts)
        self._epoch_seconds = (first[self.clip].astype(int) + number) * SLOT_SECONDS
        onset = number * SLOT_SECONDS - self._lead[self.clip]
        self._onset = onset.clip(min=0)
        self._offset = np.minimum(onset + SLOT_SECONDS, seconds[self.clip])
        self.seconds = self._offset - self._onset

    def at(self, clip: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The slot that holds each time of each recording."""
        number = ((self._lead[clip] + time) // SLOT_SECONDS).astype(int)
        return self._firsts[clip] + number.clip(0, self._counts[clip] - 1)

    def divide(
        self, clip: np.ndarray, onset: np.ndarray, offset: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each piece of a span that lies in one slot: the span, the slot and its seconds."""
        span, slot = expand(self.at(clip, onset), self.at(clip, offset) + 1)
        ends = np.minimum(offset[span], self._offset[slot])
        return span, slot, (ends - np.maximum(onset[span], self._onset[slot])).clip(min=0)

    def keys(self, names: pd.Index, by: Sequence[str], zone: tzinfo | None) -> pd.DataFrame:
        """What each slot is counted under."""
        folders = names.str.replace("\\", "/").str.rpartition("/").get_level_values(0)
        utc = pd.to_datetime(self._epoch_seconds, unit="s", utc=True)
        local = utc.tz_convert(zone or UTC).tz_localize(None)
        # Flooring in UTC keeps apart the two hours of one name on the night that clocks go back.
        hour = (utc - (local - local.floor("h"))).tz_convert(zone)
        columns = {
            "recording": names[self.clip],
            "folder": folders.where(folders != "", ".")[self.clip],
            "day": local.floor("D"),
            "hour": hour,
            "hour_of_day": local.hour,
        }
        return pd.DataFrame({key: columns[key] for key in by})


def format_counts(table: pd.DataFrame, separator: str = "\t") -> str:
    """The table as text, in which no name can run as a spreadsheet's formula."""
    writers = {
        "recording": escape_name,
        "folder": escape_formula,
        "event_label": escape_formula,
        "day": lambda day: day.date().isoformat(),
        "hour": lambda hour: hour.isoformat(" ", "minutes"),
    }
    cells = {
        key: table[key].map({value: write(value) for value in table[key].unique()})
        for key, write in writers.items()
        if key in table
    }
    written = table.round(DECIMALS).assign(**cells)
    return written.to_csv(sep=separator, index=False, lineterminator="\n", float_format="%.12g")
