"""Finding the table in delimited text, as people and spreadsheets save it."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from sedsep.errors import UserError
from sedsep.labels.cells import is_audio_name, is_number
from sedsep.labels.columns import find_roles
from sedsep.labels.table import Table

DELIMITERS = "\t;,|"
SEARCHED_LINES = 1000

# Audacity's and TUT's tables have no header. The position of the two times tells them apart.
HEADERLESS = [
    ["onset", "offset", "event_label"],
    ["filename", "onset", "offset", "event_label"],
    ["filename", "scene", "onset", "offset", "event_label", "source", "source file"],
]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    header_line: int = 0
    """Counted from 1; 0 where the file has no header."""


def parse_table(text: str, origin: str) -> Table:
    layout = _find_layout(text, origin)
    width = len(layout.header)
    rows = _split(text, layout, origin)

    def locate(row: int) -> str:
        breaks = sum(cell.count("\n") for cells in rows[:row] for cell in cells)
        return f"{origin}:{layout.header_line + row + breaks + 1}"

    # Rows that are no data are blanked, not removed, so that positions still give line numbers.
    for row, cells in enumerate(rows):
        if len(cells) == width and cells != layout.header and cells[0] != "\\":
            continue
        if _is_remark(cells, layout):
            cells = []
        if any(cell.strip() for cell in cells[width:]):
            raise UserError(
                f"{locate(row)}: {len(cells)} cells, for the {width} columns "
                f"{', '.join(layout.header)}. Give each column a heading, and put a cell that "
                f"holds {layout.delimiter!r} in quotation marks."
            )
        rows[row] = cells[:width] + [""] * (width - len(cells))
    flat = np.fromiter(chain.from_iterable(rows), object, len(rows) * width)
    return Table(origin, layout.header, flat.reshape(-1, width), locate)


def _is_remark(cells: list[str], layout: Layout) -> bool:
    """A comment, the header again, or the row in which Audacity gives a label's frequencies."""
    first = cells[0].strip() if cells else ""
    is_comment = first.startswith("#") and not is_audio_name(first)
    return is_comment or first == "\\" or cells == layout.header


def _split(text: str, layout: Layout, origin: str) -> list[list[str]]:
    lines = io.StringIO(text).readlines()[layout.header_line :]
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    try:
        rows.extend(reader)
    except csv.Error:
        if layout.delimiter == "\t":
            # Audacity and Raven quote nothing, so `"chip" call` is just a label.
            return [line.rstrip("\n").split("\t") for line in lines]
        line = layout.header_line + 1 + sum(1 + "".join(row).count("\n") for row in rows)
        raise UserError(
            f"{origin}:{line}: a cell opens with a quotation mark but does not end with one. "
            "Close it, and double any quotation marks inside the cell."
        ) from None
    return rows


def _find_layout(text: str, origin: str) -> Layout:
    """Read down to the header or the first timed row; failing that, expect a list of files."""
    untimed = None
    for number, line in enumerate(islice(io.StringIO(text), SEARCHED_LINES), 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            roles = find_roles(cells)
            if len(roles) > 1:
                return Layout(delimiter, cells, number)
            if header := _timed_header(cells):
                return untimed if untimed and untimed.header_line else Layout(delimiter, header)
            untimed = untimed or _untimed_layout(line, cells, delimiter, number)
    if untimed:
        return untimed
    if not text.strip():
        return Layout("\t", HEADERLESS[0])
    raise UserError(
        f"{origin}: found no table in text that begins {text.strip()[:60]!r}. Expected a header "
        "such as 'filename, onset, offset, event_label', or rows such as '0.5, 1.2, Dog', "
        "separated by tabs, commas or semicolons."
    )


def _timed_header(cells: list[str]) -> list[str] | None:
    for header in HEADERLESS:
        times = cells[header.index("onset") :][:2]
        if len(times) == 2 and all(is_number(cell.strip()) for cell in times):
            return header
    return None


def _untimed_layout(line: str, cells: list[str], delimiter: str, number: int) -> Layout | None:
    if not cells or (len(cells) == 1 and re.search(f"[{DELIMITERS}]", line)):
        return None
    if "filename" in find_roles(cells):
        return Layout(delimiter, cells, number)
    if not is_audio_name(cells[0].strip()):
        return None
    if len(cells) == 1:
        return Layout(delimiter, ["filename"])
    return Layout(delimiter, ["filename", "duration" if is_number(cells[1]) else "event_labels"])
