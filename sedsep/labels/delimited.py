"""Delimited text, as people and spreadsheets save it, as a table."""

import csv
import io
import re
from itertools import chain

import numpy as np

from sedsep.errors import UserError
from sedsep.labels.cells import is_audio_name
from sedsep.labels.layout import Layout, find_layout
from sedsep.labels.table import Table

_UNITS = re.compile(r"\W*(s|secs?|seconds)\W*", re.IGNORECASE)


def parse_table(text: str, origin: str) -> Table:
    lines = io.StringIO(text).readlines()
    layout = find_layout(lines, origin)
    header, width = layout.header, len(layout.header)
    rows = _split(lines[layout.first_row :], layout, origin)

    def locate(row: int) -> str:
        return f"{origin}:{_line_after(rows[:row], layout)}"

    # Rows that are no data are blanked, not removed, so that positions still give line numbers.
    if rows and sum(bool(_UNITS.fullmatch(cell)) for cell in rows[0]) > 1:
        rows[0] = []
    for row, cells in enumerate(rows):
        if len(cells) == width and cells != header and not cells[0].startswith(("#", "\\", "`")):
            continue
        if not cells or cells == header or _is_remark(cells):
            cells = []
        if any(cell.strip() for cell in cells[width:]):
            raise UserError(
                f"{locate(row)}: {len(cells)} cells, for the {width} columns {', '.join(header)}. "
                f"Give each column a heading, and put a cell that holds {layout.delimiter!r} in "
                "quotation marks."
            )
        rows[row] = cells[:width] + [""] * (width - len(cells))
    flat = np.fromiter(chain.from_iterable(rows), object, len(rows) * width)
    return Table(origin, header, flat.reshape(-1, width), locate)


def _is_remark(cells: list[str]) -> bool:
    """A comment, a Markdown fence, or the row in which Audacity gives a label's frequencies."""
    is_comment = cells[0].startswith(("# ", "```") if len(cells) > 1 else ("#", "```"))
    return cells[0].strip() == "\\" or (is_comment and not any(map(is_audio_name, cells)))


def _split(lines: list[str], layout: Layout, origin: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows += csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    except csv.Error:
        if layout.delimiter == "\t":
            # Audacity and Raven quote nothing, so `"chip" call` is just a label.
            return [line.rstrip("\n").split("\t") for line in lines]
        raise UserError(
            f"{origin}:{_line_after(rows, layout)}: a cell opens with a quotation mark but does "
            "not end with one. Close it, and double any quotation marks inside the cell."
        ) from None
    return rows


def _line_after(rows: list[list[str]], layout: Layout) -> int:
    return layout.first_row + 1 + sum(1 + "".join(cells).count("\n") for cells in rows)
