"""Soft labels: events with a `confidence` from 0 to 1, such as annotators' agreement."""

import numpy as np
import pandas as pd

from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.options import SOFT_LABEL_THRESHOLD


def threshold_soft_labels(soft: pd.DataFrame) -> pd.DataFrame:
    """The true events: the confident rows, with those of one class that touch joined into one."""
    return join_segments(soft[soft["confidence"] >= SOFT_LABEL_THRESHOLD])[EVENT_COLUMNS]


def is_segmented(lengths: np.ndarray, confidence: np.ndarray) -> bool:
    """Whether rows are soft values for segments of a fixed length, as opposed to whole events."""
    _, counts = np.unique(lengths.round(6), return_counts=True)
    return bool((confidence < 1).any() and counts.max() > len(lengths) / 2)


def join_segments(rows: pd.DataFrame) -> pd.DataFrame:
    """Join rows of one class that touch into one event, which takes their highest confidence."""
    track = ["filename", "event_label"]
    rows = rows.sort_values([*track, "onset"])
    rows = rows.assign(latest=rows.groupby(track)["offset"].cummax())
    continues = (rows["onset"] - rows.groupby(track)["latest"].shift()).round(6) <= 0
    rules = {"filename": "first", "onset": "min", "offset": "max", "event_label": "first"}
    events = rows.groupby((~continues).cumsum()).agg(rules | {"confidence": "max"})
    return events.sort_values(EVENT_COLUMNS, ignore_index=True)
