"""Cutting a hand-written set's long recordings into clips. No audio is read or copied."""

from dataclasses import replace

import pandas as pd

from sedsep.corpora.clips import make_table
from sedsep.corpora.datadir import COLUMNS, DataSet
from sedsep.corpora.own.windows import cut_windows
from sedsep.corpora.whole import with_recordings
from sedsep.errors import UserError

OVERHANG = 1.02
"""A recording of up to this many times a clip's length is one clip."""
SHORTEST_PIECE = 0.005
"""Where a cut leaves a piece of an event that is under this share of a clip, it is dropped."""


def cut_into_clips(data_set: DataSet, clip_seconds: float) -> DataSet:
    """The clips of `a.wav` are named `a.wav@0`, `a.wav@10` and so on, by their start."""
    clips = data_set.clips
    is_long = clips["duration"] > OVERHANG * clip_seconds
    if not is_long.any():
        return data_set
    if data_set.info.kind == "weak":
        longest = clips.loc[clips["duration"].idxmax()]
        raise UserError(
            f"{data_set.name}/clips.tsv: {longest.filename} lasts {longest.duration:g} s, and its "
            f"tags do not say which {clip_seconds:g} s hold the sound. Give times in events.tsv, "
            "or raise clip_seconds."
        )
    recordings = clips.rename(columns={"filename": "recording"}).assign(
        duration=clips["duration"].where(is_long, clips["duration"].clip(upper=clip_seconds))
    )
    labels = data_set.training_events
    events = make_table("events", []) if labels is None else labels.reset_index(drop=True)
    # Each piece carries its event's row number, by which it finds its class and its confidence.
    numbered = events.assign(event_label=events.index)
    windows, pieces = cut_windows(recordings, numbered, clip_seconds, SHORTEST_PIECE * clip_seconds)
    windows = windows.reset_index(drop=True).assign(group=lambda rows: rows["recording"])
    cut = replace(
        data_set,
        clips=windows[list(COLUMNS["clips"])],
        stems=None if data_set.stems is None else _stems_of_windows(data_set.stems, windows),
        origins=windows.assign(start=windows["delay"])[list(COLUMNS["origins"])],
    )
    if labels is None:
        return cut
    cut = with_recordings(cut, windows, data_set.events)
    whole = events.iloc[pieces["event_label"].to_numpy(int)].reset_index(drop=True)
    return cut.with_events(whole.assign(**pieces[["filename", "onset", "offset"]]))


def _stems_of_windows(stems: pd.DataFrame, windows: pd.DataFrame) -> pd.DataFrame:
    of_recordings = stems.rename(columns={"filename": "recording"})
    return windows[["filename", "recording"]].merge(of_recordings)[list(COLUMNS["stems"])]
