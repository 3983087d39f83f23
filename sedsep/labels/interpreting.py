"""From a table of text to checked labels."""

import re

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.labels import raven
from sedsep.labels.cells import MISSING, parse_number
from sedsep.labels.columns import suggests_time
from sedsep.labels.events import TAG_COLUMNS, Labels, no_events, no_tags
from sedsep.labels.table import Table


def interpret(table: Table, recording: str) -> Labels:
    """The labels in `table`, which belong to `recording` unless the table names its own."""
    if not table.header:
        return Labels(no_events(), no_tags(), [recording], "strong")
    if "onset" in table.roles:
        return _strong(table, recording)
    if "filename" not in table.roles or any(map(suggests_time, table.header)):
        raise missing_column(table, "onset")
    files, labels = table.names("filename"), table.names("event_label")
    require_names(table, files, labels != "")
    if "event_label" in table.roles:
        return Labels(no_events(), _tags(files, labels), _distinct(files), "weak")
    if sum(bool(heading.strip()) for heading in table.header) > len(table.roles):
        raise missing_column(table, "event_label")
    return Labels(no_events(), no_tags(), _distinct(files), "unlabelled")


def missing_column(table: Table, role: str) -> UserError:
    unit = " in seconds" if role in ("onset", "offset", "duration") else ""
    return UserError(
        f"{table.origin}: none of the columns {', '.join(map(repr, table.header))} is known as "
        f"the {role}{unit}. Give that column the heading {role}."
    )


def require_names(table: Table, files: np.ndarray, needed: np.ndarray) -> None:
    table.refuse(needed & (files == ""), lambda _: "the filename is blank. Give one in each row.")


def _distinct(files: np.ndarray) -> list[str]:
    return [name for name in pd.unique(files) if name]


def _tags(files: np.ndarray, lists: np.ndarray) -> pd.DataFrame:
    pairs = [
        (name, label.strip())
        for name, labels in zip(files, lists, strict=True)
        for label in re.split("[,;]", labels)
        if label.strip()
    ]
    return pd.DataFrame(pairs, columns=TAG_COLUMNS).drop_duplicates(ignore_index=True)


def _strong(table: Table, recording: str) -> Labels:
    onsets, offsets = _times(table)
    timed = ~(np.isnan(onsets) & np.isnan(offsets))
    files, labels = table.names("filename"), table.names("event_label")
    is_raven = "selection" in table.roles or "file_offset" in table.roles
    if "filename" not in table.roles or (is_raven and not files.any()):
        files, filenames = np.full(len(files), recording, object), [recording]
    else:
        filenames = _distinct(files)
    events = {"filename": files, "onset": onsets, "offset": offsets, "event_label": labels}
    if is_raven:
        events["event_label"] = raven.labels_across_views(table, events)
    _check_events(table, events, timed)
    if is_raven:
        timed &= ~raven.repeated_selections(table, events)
        events["onset"], events["offset"] = raven.times_within_files(table, events, timed)
    events |= _confidence(table)
    frame = pd.DataFrame({name: column[timed] for name, column in events.items()}, copy=False)
    return Labels(frame, no_tags(), filenames, "strong")


def _confidence(table: Table) -> dict[str, np.ndarray]:
    column = table.column("confidence")
    scores = column.map(parse_number, float)
    # A column of grades, such as "sure", is just an extra column.
    is_numeric = np.isfinite(scores).any() and (np.isfinite(scores) | column.missing()).all()
    return {"confidence": scores} if is_numeric else {}


def _times(table: Table) -> list[np.ndarray]:
    if "offset" in table.roles:
        return table.seconds("onset", "offset")
    onsets, durations = table.seconds("onset", "duration")
    if "duration" not in table.roles and np.isfinite(onsets).any():
        raise missing_column(table, "offset")
    return [onsets, (onsets + durations).round(9)]


def _check_events(table: Table, events: dict[str, np.ndarray], timed: np.ndarray) -> None:
    files, onsets, offsets, labels = events.values()
    if "event_label" not in table.roles and timed.any():
        raise missing_column(table, "event_label")
    require_names(table, files, timed)
    labelled = timed.copy()
    labelled[~timed] = [label not in MISSING for label in labels[~timed]]
    table.refuse(
        labelled & np.isnan(onsets + offsets),
        lambda row: (
            f"the event lacks its onset or offset ({files[row]}, {labels[row]}). Give both; "
            "a recording without events has a row with only its filename."
        ),
    )
    table.refuse(
        timed & (labels == ""),
        lambda row: f"the event at {onsets[row]} s has no label ({files[row]}). Name its class.",
    )
    table.refuse(
        offsets < onsets,
        lambda row: (
            f"offset {offsets[row]} is before onset {onsets[row]} ({files[row]}, {labels[row]}). "
            "Are the columns swapped?"
        ),
    )
