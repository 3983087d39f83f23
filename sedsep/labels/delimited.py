"""Parsing delimited text, as people and spreadsheets save it, into a table."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import replace

from sedsep.errors import UserError
from sedsep.labels.cells import MISSING, is_audio_name, parse_confidence
from sedsep.labels.columns import find_roles, find_tool
from sedsep.labels.layout import Layout, find_layout
from sedsep.labels.table import Table, make_table
from sedsep.limits import check_table_size

Row = tuple[str, ...]
"""Not a list: the garbage collector would visit every list of a large table again and again."""

_UNITS = re.compile(r"\W*(s|secs?|seconds)\W*", re.IGNORECASE)


def parse_table(text: str, origin: str, chosen: Mapping[str, str]) -> Table:
    check_table_size(origin, text.count("\n") + text.count("\r") - text.count("\r\n"))
    lines = io.StringIO(text, newline="").readlines()
    layout = find_layout(lines, origin, chosen)
    check_table_size(origin, len(lines), len(layout.header))
    rows = _split(lines[layout.first_row :], layout, origin)
    header = layout.header
    if _has_row_names(rows, layout):
        header = ["", *header]
    elif layout.delimiter == " " and layout.implied.get("event_label") == str(len(header)):
        header = _join_words_of_labels(rows, header)
    width = len(header)
    repeated_header = tuple(layout.header) if layout.has_header else None

    def locate(row: int) -> str:
        return f"{origin}:{_line_after(rows[:row], layout)}"

    # Rows that are no data are blanked, not removed, so that positions still give line numbers.
    if rows and sum(bool(_UNITS.fullmatch(cell)) for cell in rows[0]) > 1:
        rows[0] = ()
    for row, cells in enumerate(rows):
        is_header = cells == repeated_header
        if len(cells) == width and not is_header and not cells[0].startswith(("#", "\\", "`")):
            continue
        if not cells or is_header or _is_remark(cells, layout.delimiter):
            cells = ()
        if any(cell.strip() for cell in cells[width:]):
            columns = ", ".join(header if layout.has_header else layout.implied)
            raise UserError(
                f"{locate(row)}: {len(cells)} cells, for the {width} columns {columns}. Give each "
                f"column a heading, and put a cell that holds {layout.delimiter!r} in quotation "
                "marks."
            )
        rows[row] = cells[:width] + ("",) * (width - len(cells))
    table = make_table(origin, header, rows, locate)
    if layout.has_header:
        return replace(table, tool=find_tool(header))
    _refuse_sample_counts(table, layout)
    return replace(table, implied=_with_soft_values(table, layout), tool=layout.tool)


def _has_row_names(rows: list[Row], layout: Layout) -> bool:
    """R's `write.table` starts each row with its number, and gives that column no heading."""
    width = len(layout.header) + 1
    if not (layout.has_header and rows and len(rows[0]) == width and rows[0][-1].strip()):
        return False
    numbers = [cells[0] if len(cells) == width else "" for cells in rows if cells]
    # Whole seconds in the first column would look the same.
    is_time = "onset" in find_roles(layout.header[:1])
    is_counted = numbers == [str(number) for number in range(1, len(numbers) + 1)]
    is_distinct = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    return is_counted or (is_distinct and not is_time)


def _join_words_of_labels(rows: list[Row], header: list[str]) -> list[str]:
    """Mend labels that were split at spaces. Returns the header, with any soft values' column."""
    label = len(header) - 1
    events = [cells for cells in rows if cells and not _is_remark(cells, " ")]
    last = [cells[-1] if len(cells) > len(header) else "" for cells in events]
    is_soft = "." in "".join(last) and all(0 <= parse_confidence(cell) <= 1 for cell in last)
    words = slice(label, -1 if is_soft else None)
    for row, cells in enumerate(rows):
        if cells[words] and not _is_remark(cells, " "):
            rows[row] = (*cells[:label], " ".join(cells[words]), *cells[-1:] * is_soft)
    return [*header, str(len(header) + 1)] if is_soft else header


def _with_soft_values(table: Table, layout: Layout) -> Mapping[str, str]:
    """Numbers from 0 to 1 after the label are its confidence, as in MAESTRO and BirdNET."""
    position = int(layout.implied.get("event_label", len(table.header)))
    if position < len(table.header):
        values = [
            parse_confidence(cell) for cell in table.at(position).values if cell not in MISSING
        ]
        # One mistyped value must not turn all the others into true events.
        if values and sum(0 <= value <= 1 for value in values) > len(values) / 2:
            return {**layout.implied, "confidence": table.header[position]}
    return layout.implied


def _refuse_sample_counts(table: Table, layout: Layout) -> None:
    """HTK and TIMIT separate with spaces too, but count in units of 100 ns or in samples."""
    if layout.delimiter == " " and "offset" in layout.implied:
        offsets = [cell for cell in table.at(int(layout.implied["offset"]) - 1).values if cell]
        if offsets and all(map(str.isdigit, offsets)) and max(map(len, offsets)) > 4:
            raise UserError(
                f"{table.origin}: times such as {max(offsets, key=len)[:20]} seem to count samples "
                "or HTK's units of 100 ns. Give seconds, with a decimal point."
            )


def _is_remark(cells: Row, delimiter: str) -> bool:
    """A comment, a Markdown fence, or the row in which Audacity gives a label's frequencies."""
    is_one_text = len(cells) == 1 or delimiter == " "
    is_comment = cells[0].startswith(("#", "```") if is_one_text else ("# ", "```"))
    return cells[0].strip() == "\\" or (is_comment and not any(map(is_audio_name, cells)))


def _split(lines: list[str], layout: Layout, origin: str) -> list[Row]:
    rows: list[Row] = []
    if layout.delimiter == " ":
        lines = [line.strip() for line in lines]
    try:
        reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
        rows += map(tuple, reader)
    except csv.Error as error:
        if layout.delimiter == "\t":
            # Audacity and Raven quote nothing, so `"chip" call` is just a label.
            return [tuple(line.rstrip("\r\n").split("\t")) for line in lines]
        too_long = f" within {csv.field_size_limit():,} characters" * ("limit" in str(error))
        raise UserError(
            f"{origin}:{_line_after(rows, layout)}: a cell opens with a quotation mark but does "
            f"not end with one{too_long}. Close it, and double any quotation marks inside the cell."
        ) from None
    return rows


def _line_after(rows: list[Row], layout: Layout) -> int:
    return layout.first_row + 1 + sum(1 + "".join(cells).count("\n") for cells in rows)
