"""Raven's selection tables. Here, `events` has an array for each column, with a value a row."""

import logging
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.labels.columns import normalise
from sedsep.labels.table import Table, column_option

log = logging.getLogger(__name__)

Columns = dict[str, np.ndarray]
DurationOf = Callable[[str], float | None]

# File Offset may have fewer decimals than Begin Time.
TOLERANCE = 0.001


def labels_across_views(table: Table, events: Columns) -> np.ndarray:
    """Give a selection's label to all its rows: in a spreadsheet, people label only one."""
    keys = list(zip(table.names("selection"), events["filename"], events["onset"], strict=True))
    rows = list(zip(keys, events["event_label"], strict=True))
    known = {key: label for key, label in rows if label}
    return np.array([label or known.get(key, "") for key, label in rows], dtype=object)


def repeated_selections(table: Table, events: Columns) -> np.ndarray:
    """Raven lists a selection again for each view and channel that shows it."""
    first_rows: dict[tuple[object, ...], int] = {}
    keys = enumerate(zip(table.names("selection"), *events.values(), strict=True))
    return np.array([first_rows.setdefault(key, row) != row for row, key in keys], bool)


def file_starts(table: Table, events: Columns, timed: np.ndarray) -> np.ndarray:
    """For each row, the time at which its file starts within Raven's sequence of files."""
    onsets = events["onset"]
    if "filename" not in table.roles and len(set(table.names("end_file")) - {""}) > 1:
        raise UserError(
            f"{table.origin}: spans several files, but does not say where selections begin. In "
            "Raven, add the measurements Begin File and File Offset, and save the table again."
        )
    if "file_offset" not in table.roles and not _is_sequence(table, events, timed):
        return np.zeros(len(onsets))
    (file_offsets,) = table.seconds("file_offset")
    begin_time = table.heading(table.roles["onset"][0])
    table.refuse(
        timed & np.isnan(file_offsets),
        lambda _: (
            "the selection has no File Offset (s), and Raven counts time from the first of several "
            "files. In Raven, add the measurement File Offset and save the table again. If these "
            f"times count from each file's start, give {column_option('file_offset', begin_time)}."
        ),
    )
    starts = np.where(np.abs(onsets - file_offsets) > TOLERANCE, onsets - file_offsets, 0)
    if "filename" not in table.roles:
        table.refuse(
            starts != 0,
            lambda _: (
                "the selection is in a later file of a sequence, which the table does not name. "
                "In Raven, add the measurement Begin File and save the table again."
            ),
        )
    return starts


def _is_sequence(table: Table, events: Columns, timed: np.ndarray) -> bool:
    """Whether times may count from the first of several files.

    They cannot if the onsets of two files interleave, as in tables that other programs join.
    """
    headings = (normalise(table.header[i]) for i in table.roles.get("filename", []))
    if not any(heading.startswith("begin") for heading in headings):
        return False
    onsets = pd.Series(events["onset"][timed]).groupby(events["filename"][timed])
    first, last = onsets.agg(["min", "max"]).sort_values("min").to_numpy().T
    return len(first) > 1 and bool((first[1:] > last[:-1]).all())


def split_between_files(
    table: Table, events: Columns, timed: np.ndarray, starts: np.ndarray, duration_of: DurationOf
) -> tuple[np.ndarray, Columns]:
    """Cut selections where the next file starts.

    Returns the source row of each piece, and the pieces' file names, onsets and offsets.
    """
    files, end_files = events["filename"], table.names("end_file")
    start_of = dict(zip(files[timed], starts[timed].tolist(), strict=True))
    sequence = sorted(start_of, key=start_of.__getitem__)
    boundaries = [start_of[name] for name in sequence]
    if (np.diff(boundaries) <= TOLERANCE).any():  # Several sequences were joined in one table.
        sequence, boundaries = [], []
    by_basename = {_basename(name): name for name in start_of}

    pieces = []
    for row in np.flatnonzero(timed):
        onset, offset = events["onset"][row], events["offset"][row]
        first = bisect_right(boundaries, onset + TOLERANCE)
        last = bisect_left(boundaries, offset - TOLERANCE)
        later = [(name, start_of[name]) for name in sequence[first:last]]
        if end_files[row] and _basename(end_files[row]) == _basename(files[row]):
            later = []
        elif end_files[row]:
            name = _full_name(end_files[row], files[row], by_basename)
            if not later or later[-1][0] != name:
                previous, start = later[-1] if later else (files[row], starts[row])
                if (duration := duration_of(previous)) is not None:
                    later.append((name, start + duration))
                elif onset < start_of.get(name, 0) < offset:
                    later.append((name, start_of[name]))
                elif abs(start_of.get(name, np.inf) - offset) > TOLERANCE:
                    raise UserError(
                        f"{table.locate(row)}: the selection runs from {previous} into {name}, "
                        f"and the length of {previous} is unknown. Give the audio's folder as "
                        "--durations."
                    )
        spans = [(files[row], starts[row]), *(span for span in later if span[1] < offset)]
        ends = [start for _, start in spans[1:]] + [offset]
        for (name, start), end in zip(spans, ends, strict=True):
            pieces.append((row, name, _since(start, max(onset, start)), _since(start, end)))
    frame = pd.DataFrame(pieces, columns=["row", "filename", "onset", "offset"])
    _warn_of_overruns(table, frame, duration_of)
    kinds = {"filename": object, "onset": float, "offset": float}
    return frame["row"].to_numpy(int), {c: frame[c].to_numpy(kind) for c, kind in kinds.items()}


def _since(start: float, time: float) -> float:
    return round(time - start, 9) if start else time


def _basename(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


def _full_name(end_file: str, begin_file: str, by_basename: dict[str, str]) -> str:
    """Spell End File or End Path in the way that the table spells the files where rows begin."""
    basename, folder = _basename(end_file), begin_file.removesuffix(_basename(begin_file))
    if folder and end_file != basename:
        return end_file
    return by_basename.get(basename, folder + basename)


def _warn_of_overruns(table: Table, pieces: pd.DataFrame, duration_of: DurationOf) -> None:
    if "file_offset" in table.roles and "end_file" not in table.roles:
        for row, name, _, offset in pieces.itertuples(index=False):
            if offset > (duration_of(name) or np.inf) + TOLERANCE:
                log.warning(
                    f"{table.locate(row)}: the selection runs past the end of {name}, and the "
                    "table does not name the next file. In Raven, add the measurement End File."
                )
