"""What is particular to Raven's selection tables. `events` holds a value for each row."""

import numpy as np
import pandas as pd

from sedsep.labels.columns import plain
from sedsep.labels.table import Table

Columns = dict[str, np.ndarray]


def labels_across_views(table: Table, events: Columns) -> np.ndarray:
    """In a spreadsheet, people label just one of a selection's rows."""
    keys = list(zip(table.names("selection"), events["filename"], events["onset"], strict=True))
    rows = list(zip(keys, events["event_label"], strict=True))
    known = {key: label for key, label in rows if label}
    return np.array([label or known.get(key, "") for key, label in rows], dtype=object)


def repeated_selections(table: Table, events: Columns) -> np.ndarray:
    """Raven lists a selection again for each view and channel that shows it."""
    return pd.DataFrame(events | {"selection": table.names("selection")}).duplicated().to_numpy()


def times_within_files(
    table: Table, events: Columns, timed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Raven times a sequence of files from the start of the first; `File Offset` undoes that."""
    onsets, offsets = events["onset"], events["offset"]
    named_by_raven = any(
        plain(table.header[i]).startswith("begin") for i in table.roles.get("filename", [])
    )
    is_sequence = named_by_raven and len(set(events["filename"][timed])) > 1
    if not is_sequence and "file_offset" not in table.roles:
        return onsets, offsets
    (starts,) = table.seconds("file_offset")
    table.refuse(
        timed & np.isnan(starts),
        lambda _: (
            "the selection has no File Offset (s), and Begin Time (s) counts from the first of "
            "several files. In Raven, add the measurement File Offset and save the table again."
        ),
    )
    # File Offset may have fewer decimals than Begin Time.
    in_later_file = np.abs(starts - onsets) > 0.001
    if "filename" not in table.roles:
        table.refuse(
            in_later_file,
            lambda _: (
                "the selection is in a later file of a sequence, which the table does not name. "
                "In Raven, add the measurement Begin File and save the table again."
            ),
        )
    ends = (starts + offsets - onsets).round(9)
    return np.where(in_later_file, starts, onsets), np.where(in_later_file, ends, offsets)
