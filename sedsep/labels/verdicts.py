"""The table that `sedsep review` saves: a listener's verdict on each of some detections.

It says where a class is and where it is not, and nothing about any other time or class.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from sedsep.labels.columns import find_column
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.table import Table

VERDICTS = ("accepted", "rejected", "unsure")
DETECTED = {"onset": "detected_onset", "offset": "detected_offset", "event_label": "detected_label"}
"""The headings of a detection as it was before the listener moved or relabelled it."""


def is_review(table: Table) -> bool:
    if not (found := find_column(table.header, "verdict")):
        return False
    has_verdicts = any(value.lower() in VERDICTS for value in table.at(found[0]).values)
    return has_verdicts or bool(find_column(table.header, DETECTED["event_label"]))


def read_verdicts(table: Table) -> pd.DataFrame:
    """`EVENT_COLUMNS` and `present`. Where rows of one class overlap, a present one counts.

    What was moved or relabelled is present as it was saved, and absent as it was detected.
    """
    for role in EVENT_COLUMNS:
        if role not in table.roles:
            raise table.missing_column(role)
    column = table.at(find_column(table.header, "verdict")[0])
    verdicts = column.map(str.lower, object)
    table.refuse(
        ~np.isin(verdicts, [*VERDICTS, ""]),
        lambda row: f"{column[row][:40]!r} is no verdict. Write accepted, rejected or unsure.",
    )
    is_accepted = verdicts == "accepted"
    is_decided = is_accepted | (verdicts == "rejected")
    saved = _spans(table, is_decided)
    parts = [saved.assign(present=is_accepted)[is_decided]]
    if detected_columns := {r: h for r, h in DETECTED.items() if find_column(table.header, h)}:
        as_detected = replace(table, chosen=detected_columns)
        # A row that was added by hand has no detection.
        was_detected = is_accepted & (as_detected.names("event_label") != "")
        detected = _spans(as_detected, was_detected)
        is_changed = was_detected & (detected != saved).any(axis=1)
        parts.append(detected.assign(present=False)[is_changed])
    return pd.concat(parts).drop_duplicates(ignore_index=True)


def _spans(table: Table, needed: np.ndarray) -> pd.DataFrame:
    names, labels = table.filenames(), table.names("event_label")
    onsets, offsets = table.seconds("onset", "offset")
    table.require_filenames(names, needed)
    table.refuse(
        needed & ~((onsets < offsets) & (labels != "")),
        lambda row: f"a verdict needs a label, and an onset before its offset ({names[row]}).",
    )
    return pd.DataFrame(dict(zip(EVENT_COLUMNS, (names, onsets, offsets, labels), strict=True)))
