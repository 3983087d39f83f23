"""Cutting recordings and their events into windows. No audio is read or copied."""

import numpy as np
import pandas as pd

from sedsep.labels.events import EVENT_COLUMNS

SHORTEST_TAIL = 0.1
"""A last window shorter than this share of a clip is kept only if it holds an event."""


def cut_windows(
    recordings: pd.DataFrame, events: pd.DataFrame, clip_seconds: float, frame_seconds: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Windows that tile each recording, and the events timed from their window's start.

    A window has the columns of its recording, with its own `filename`, `start` and `duration`.
    It begins `delay` seconds into a recording of `recording_duration`. `dropped_tail` is the length
    of a short last window after it that was left out.
    """
    counts = np.ceil((recordings["duration"] / clip_seconds).round(9)).clip(lower=1)
    windows = _repeated(recordings, counts)
    delays = (windows["part"] * clip_seconds).round(9)
    is_whole = windows["duration"] <= clip_seconds
    windows = windows.assign(
        filename=windows["recording"].where(
            is_whole, windows["recording"] + "@" + delays.map("{:.10g}".format)
        ),
        start=(windows["start"] + delays).round(9),
        duration=(windows["duration"] - delays).clip(upper=clip_seconds).round(9),
        delay=delays.astype(float),
        recording_duration=windows["duration"],
    )
    pieces = _cut_events(events, windows, clip_seconds, frame_seconds)
    is_short_tail = (windows["part"] > 0) & (windows["duration"] < SHORTEST_TAIL * clip_seconds)
    is_dropped = is_short_tail & ~windows["filename"].isin(pieces["filename"])
    windows["dropped_tail"] = windows["duration"].where(is_dropped, 0).shift(-1, fill_value=0)
    return windows[~is_dropped], pieces


def _repeated(table: pd.DataFrame, counts: pd.Series) -> pd.DataFrame:
    """Each row `counts` times, with its number in `row` and that of the repeat in `part`."""
    rows = np.repeat(np.arange(len(table)), counts.to_numpy(int))
    parts = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return table.iloc[rows].assign(row=rows, part=parts).reset_index(drop=True)


def _cut_events(
    events: pd.DataFrame, windows: pd.DataFrame, clip_seconds: float, frame_seconds: float
) -> pd.DataFrame:
    parts = events["filename"].map(windows["recording"].value_counts()).astype(float).fillna(0)
    first = np.floor((events["onset"] / clip_seconds).round(9))
    last = np.ceil((events["offset"] / clip_seconds).round(9)).clip(upper=parts)
    pieces = _repeated(events.assign(first=first), (last - first).clip(lower=1))
    pieces["part"] += pieces["first"].astype(int)
    pieces = pieces.rename(columns={"filename": "recording"}).merge(
        windows[["recording", "part", "filename", "duration"]], on=["recording", "part"]
    )
    for edge in ("onset", "offset"):
        times = pieces[edge] - pieces["part"] * clip_seconds
        pieces[edge] = times.clip(0, pieces["duration"]).round(9)
    # Drop pieces shorter than a frame, which no detector could find, but keep each event's longest.
    lengths = pieces["offset"] - pieces["onset"]
    is_kept = (lengths >= frame_seconds) | (
        lengths == lengths.groupby(pieces["row"]).transform("max")
    )
    return pieces.loc[is_kept, EVENT_COLUMNS].reset_index(drop=True)
