"""Soft labels: events with a `confidence` from 0 to 1, such as annotators' agreement."""

import pandas as pd

from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.options import SOFT_LABEL_THRESHOLD


def threshold_soft_labels(soft: pd.DataFrame) -> pd.DataFrame:
    """The true events: the confident rows, with those of one class that touch joined into one."""
    track = ["filename", "event_label"]
    rows = soft[soft["confidence"] >= SOFT_LABEL_THRESHOLD].sort_values([*track, "onset"])
    rows = rows.assign(latest=rows.groupby(track)["offset"].cummax())
    # Soft labels come in fixed segments, so one long sound is many rows in a row.
    continues = (rows["onset"] - rows.groupby(track)["latest"].shift()).round(6) <= 0
    events = rows.groupby((~continues).cumsum()).agg(
        {"filename": "first", "onset": "min", "offset": "max", "event_label": "first"}
    )
    return events.sort_values(EVENT_COLUMNS, ignore_index=True)
