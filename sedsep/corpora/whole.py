"""The whole recordings behind a set's clips, so that an event across a cut is scored once."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sedsep.corpora.datadir import COLUMNS, DataSet
from sedsep.scoring.bootstrap import FEWEST_TO_RESAMPLE


def with_recordings(data_set: DataSet, windows: pd.DataFrame, events: pd.DataFrame) -> DataSet:
    """Add `recordings` and `recording_events` to a strongly labelled set.

    `windows` are the set's rows from `cut_windows`, with a `group`, and `events` are those that
    were cut. If the set has only parts of a recording, each unbroken part counts as a recording,
    and is named by its span: `a.wav[60-120]`.
    """
    windows = windows.sort_values(["row", "part"])
    is_first = (windows["row"].diff() != 0) | (windows["part"].diff() != 1)
    firsts = windows[is_first].reset_index(drop=True)
    lasts = windows[np.roll(is_first, -1)].reset_index(drop=True)
    ends = (lasts["delay"] + lasts["duration"] + lasts["dropped_tail"]).round(9)
    spans = "[" + firsts["delay"].map("{:.10g}".format) + "-" + ends.map("{:.10g}".format) + "]"
    is_whole = (firsts["part"] == 0) & np.isclose(ends, firsts["recording_duration"], 0, 1e-6)
    recordings = firsts.assign(
        filename=firsts["recording"].where(is_whole, firsts["recording"] + spans),
        duration=(ends - firsts["delay"]).round(9),
    )
    places = recordings[["recording", "filename", "delay", "duration"]]
    moved = events.rename(columns={"filename": "recording"}).merge(places, on="recording")
    onsets, offsets = (moved[edge] - moved["delay"] for edge in ("onset", "offset"))
    is_inside = (onsets < moved["duration"]) & ((offsets > 0) | (onsets >= 0))
    moved["onset"], moved["offset"] = (
        times.clip(0, moved["duration"]).round(9) for times in (onsets, offsets)
    )
    return replace(
        data_set,
        recordings=recordings[list(COLUMNS["recordings"])],
        recording_events=moved.loc[is_inside, list(COLUMNS["events"])].reset_index(drop=True),
    )


def is_cut(data_set: DataSet) -> bool:
    """Whether any recording of a strongly labelled set is more than one of its clips."""
    recordings = data_set.recordings
    if recordings is None:
        return False
    return (
        dict(zip(recordings["filename"], recordings["duration"], strict=True)) != data_set.durations
    )


def as_scored(data_set: DataSet) -> DataSet:
    """The set as tuning and the report score it: with whole recordings as its clips."""
    if not is_cut(data_set):
        return data_set
    recordings, events = data_set.recordings, data_set.recording_events
    return DataSet(data_set.name, data_set.info, recordings, events, recordings=recordings)


def resampled_groups(data_set: DataSet) -> dict[str, str] | None:
    """Each recording's group, if intervals should be drawn over groups, not recordings."""
    table = data_set.recordings
    if table is None or not FEWEST_TO_RESAMPLE <= table["group"].nunique() < len(table):
        return None
    return dict(zip(table["filename"], table["group"], strict=True))
