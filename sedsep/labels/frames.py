"""Converting between events and frame-level activity."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from sedsep.errors import UserError

DECIMALS = 6
"""Frame times are rounded to the microsecond."""


def encode(
    events: pd.DataFrame,
    filenames: Sequence[str],
    classes: Sequence[str],
    frames: int,
    frame_seconds: float,
    round_offset_up: bool,
    partial: bool = False,
) -> np.ndarray:
    """Activity `[clip, frame, class]`. Events of clips that are not in `filenames` are left out.

    It is Boolean unless the events have a `confidence`, which is then each frame's value. With
    `partial`, that is multiplied by the share of the frame that the events cover.
    """
    events = events[events["filename"].isin(filenames)].dropna(subset="event_label")
    clips = pd.Index(filenames).get_indexer(events["filename"])
    labels = pd.Index(classes).get_indexer(events["event_label"])
    if (labels < 0).any():
        event = events[labels < 0].iloc[0]
        raise UserError(
            f"{event.filename}: '{event.event_label}' is not one of the classes"
            f" ({', '.join(classes)}). Correct the label, or add the class."
        )
    seconds, shape = (
        events[["onset", "offset"]].to_numpy(float),
        (len(filenames), frames, len(classes)),
    )
    values = events["confidence"].to_numpy(np.float32) if "confidence" in events else None
    return activity(clips, labels, seconds, shape, frame_seconds, round_offset_up, values, partial)


def activity(
    clips: Iterable[int],
    labels: Iterable[int],
    seconds: np.ndarray,
    shape: tuple[int, int, int],
    frame_seconds: float,
    round_offset_up: bool,
    values: np.ndarray | None = None,
    partial: bool = False,
) -> np.ndarray:
    """Like `encode`, with clips and labels as indices. `seconds` is `[event, 2]`."""
    positions = seconds / frame_seconds
    # 0.3 / 0.1 falls just short of 3, so a time this close to a boundary is taken to be on it.
    is_on_boundary = np.abs(positions - positions.round()) * frame_seconds < 10.0**-DECIMALS
    onsets, offsets = np.where(is_on_boundary, positions.round(), positions).clip(0, shape[1]).T
    values = np.ones(len(seconds), bool) if values is None else values
    if partial:
        return _coverage(zip(clips, labels, onsets, offsets, values, strict=True), shape)
    stops = (np.ceil(offsets) if round_offset_up else offsets).astype(int)
    active = np.zeros(shape, values.dtype)
    spans = map(slice, onsets.astype(int), stops)
    for clip, span, label, value in zip(clips, spans, labels, values, strict=True):
        # Where events of one class share a frame, the highest value counts.
        active[clip, span, label] = np.maximum(active[clip, span, label], value)
    return active


def _coverage(events: Iterable[tuple], shape: tuple[int, int, int]) -> np.ndarray:
    """Each event is its clip, its label, its onset and offset in frames, and its value."""
    covered = np.zeros(shape, np.float16)
    for clip, label, onset, offset, value in events:
        edges = np.arange(math.floor(onset), math.ceil(offset) + 1)
        frames = covered[clip, edges[0] : edges[-1], label]
        # Events that touch share a frame between them, and those that overlap count once.
        shares = value * np.diff(edges.clip(onset, offset))
        frames[:] = np.maximum(frames, np.minimum(frames + shares, value))
    return covered


def decode(
    active: np.ndarray, filenames: Sequence[str], classes: Sequence[str], frame_seconds: float
) -> pd.DataFrame:
    """An event for each run of active frames in `[clip, frame, class]`."""
    edges = np.diff(active.transpose(0, 2, 1), prepend=False, append=False)
    clips, labels, frames = np.nonzero(edges)
    times = (frames * frame_seconds).round(DECIMALS)
    return event_table(filenames, classes, clips[::2], labels[::2], times[::2], times[1::2])


def event_table(
    filenames: Sequence[str],
    classes: Sequence[str],
    clips: np.ndarray,
    labels: np.ndarray,
    onsets: np.ndarray,
    offsets: np.ndarray,
    **extra: np.ndarray,
) -> pd.DataFrame:
    """Events whose clips and labels are indices, as a table in order of clip and onset."""
    columns = {
        "filename": np.array(filenames, object)[clips],
        "onset": onsets,
        "offset": offsets,
        "event_label": np.array(classes, object)[labels],
    }
    order = np.lexsort((labels, onsets, clips))
    return pd.DataFrame({name: values[order] for name, values in (columns | extra).items()})
