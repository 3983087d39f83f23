"""Finding the delimiter, the header and the first row of a table in delimited text."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile

from sedsep.errors import UserError
from sedsep.labels.cells import is_audio_name, is_number, parse_number
from sedsep.labels.columns import find_roles
from sedsep.labels.table import unnamed_columns_error

DELIMITERS = "\t;,|"
SEARCHED_LINES = 100
SEARCHED_CHARACTERS = 10_000

# The columns of tables without a header. The position of the two times tells them apart.
AUDACITY = ["onset", "offset", "event_label"]
TUT = ["filename", *AUDACITY]
TUT_WITH_SCENE = ["filename", "", *AUDACITY]

_ELAN_CLOCK = re.compile(r"\d\d:\d\d:\d\d\.\d{3}")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    first_row: int
    """The number of lines above the data."""
    header: list[str]
    """The headings, or the numbers from 1 if the table has no header."""
    has_header: bool = True
    implied: Mapping[str, str] = field(default_factory=dict)
    """Without a header, the number of the column that has each role."""
    tool: str = ""


def find_layout(lines: list[str], origin: str, chosen: Mapping[str, str]) -> Layout:
    """Look for a header, then for a row with two times, then for the name of an audio file."""
    head = [line[:SEARCHED_CHARACTERS] for line in lines[:SEARCHED_LINES]]
    named = {role: heading for role, heading in chosen.items() if not heading.isdigit()}
    for delimiters in (DELIMITERS, " "):
        layout = _find_header(head, delimiters, named)
        if layout := layout or _infer_from_rows(head, delimiters, origin, chosen):
            if layout.has_header:
                return replace(layout, header=_cells(lines[layout.first_row - 1], layout.delimiter))
            return layout
    if text := "".join(head).strip() or "".join(lines).strip():
        raise UserError(
            f"{origin}: found no table in text that begins {text[:60]!r}. Expected a header such "
            "as 'filename, onset, offset, event_label', or rows such as '0.5, 1.2, Dog', "
            "separated by tabs, commas or semicolons."
        )
    return _without_header("\t", 0, AUDACITY)


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line.rstrip("\r\n")
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # One cell is too long for the csv module.
        return line.split(delimiter)


def _splits(line: str, delimiters: str) -> list[tuple[str, list[str]]]:
    """Each way to split `line` into cells."""
    return [(d, _cells(line, d)) for d in [d for d in delimiters if d in line] or delimiters[:1]]


def _find_header(head: list[str], delimiters: str, chosen: Mapping[str, str]) -> Layout | None:
    """The first line with a full set of known headings, or else the line with the most."""
    candidates = []
    for number, line in enumerate(head, 1):
        for delimiter, cells in _splits(line, delimiters):
            if _times_at(cells) is not None:
                break
            if any(is_audio_name(cell.strip()) for cell in cells):
                continue
            roles, layout = find_roles(cells, chosen), Layout(delimiter, number, cells)
            if "onset" in roles and len(roles) > 2:
                return layout
            # Any sentence has spaces, so only a full header is believed there.
            if delimiter != " " and (len(roles) > 1 or "filename" in roles):
                candidates.append((len(roles), layout))
    return max(candidates, key=lambda pair: pair[0])[1] if candidates else None


def _times_at(cells: list[str]) -> int | None:
    """The position of the first of two neighbouring numbers, among the first few cells."""
    numeric = [is_number(cell.strip()) for cell in cells[:4]]
    return next((i for i in range(len(numeric) - 1) if numeric[i] and numeric[i + 1]), None)


def _infer_from_rows(
    head: list[str], delimiters: str, origin: str, chosen: Mapping[str, str]
) -> Layout | None:
    rows = [(n, *split) for n, line in enumerate(head, 1) for split in _splits(line, delimiters)]
    timed = [row for row in rows if _times_at(row[2]) is not None]
    if delimiters != " ":
        timed = timed or [row for row in rows if _has_scattered_times(row[2])]
    untimed = [row for row in rows if row[2] and is_audio_name(row[2][0].strip())]
    if not timed and not untimed:
        return None
    number, delimiter, cells = (timed or untimed)[0]
    cells = [cell.strip() for cell in cells]
    first_row = len(list(takewhile(lambda line: _is_title(line, delimiter), head[: number - 1])))
    above = _cells(head[number - 2], delimiter) if first_row < number - 1 else []
    if timed and _is_unknown_header(above, cells):
        return Layout(delimiter, number - 1, above)
    if chosen.get("onset", "").isdigit():
        return _without_header(delimiter, first_row, [""] * len(cells))
    if not timed:
        second = ["duration" if is_number(cell) else "event_label" for cell in cells[1:2]]
        return _without_header(delimiter, first_row, ["filename", *second])
    if roles := _elan_roles(cells):
        return replace(_without_header(delimiter, first_row, roles), tool="ELAN")
    if roles := _audacity_or_tut_roles(cells, delimiter):
        return _without_header(delimiter, first_row, roles)
    raise unnamed_columns_error(f"{origin}:{number}", cells)


def _has_scattered_times(cells: list[str]) -> bool:
    return len(cells) > 2 and sum(is_number(cell.strip()) for cell in cells) > 1


def _without_header(delimiter: str, first_row: int, roles: list[str]) -> Layout:
    numbers = [str(number) for number in range(1, len(roles) + 1)]
    implied = {role: number for role, number in zip(roles, numbers, strict=True) if role}
    return Layout(delimiter, first_row, numbers, False, implied)


def _audacity_or_tut_roles(cells: list[str], delimiter: str) -> list[str]:
    """The role of each cell, or nothing if the row fits neither format."""
    if (position := _times_at(cells)) is None:
        return []
    roles = [AUDACITY, TUT, TUT_WITH_SCENE][position]
    if position and len(cells) < len(roles):
        return []
    extra = cells[len(roles) :]
    if any(extra) and is_number(cells[len(roles) - 1]):
        return []
    if delimiter in ", ":
        # Further cells are the pieces of a label, unless they are one soft value.
        is_soft = delimiter == "," and len(extra) == 1 and 0 <= parse_number(extra[0]) <= 1
        return [*roles, ""] if is_soft else roles
    return roles + [""] * len(extra)


def _elan_roles(cells: list[str]) -> list[str]:
    """ELAN writes tier, participant, begin, end, perhaps the duration, and the annotation.

    Each time comes once, or twice: as a clock time and in seconds.
    """
    if len(cells) < 5 or _times_at(cells) != 2 or is_audio_name(cells[0]):
        return []
    if cells[2].isdigit():  # These may be milliseconds.
        return []
    has_clock = bool(_ELAN_CLOCK.fullmatch(cells[2]))
    if cells[1] and not has_clock:
        return []
    step = 2 if has_clock and parse_number(cells[2]) == parse_number(cells[3]) else 1
    onset, offset, third, *_ = [*map(parse_number, cells[2::step]), 0, 0]
    has_duration = abs(offset - onset - third) < 0.0015 and len(cells) > 2 + 3 * step
    label = 2 + step * (3 if has_duration else 2)
    roles = {0: "tier", 2: "onset", 2 + step: "offset", label: "event_label"}
    return [roles.get(i, "") for i in range(len(cells))] if label < len(cells) else []


def _is_unknown_header(cells: list[str], row_below: list[str]) -> bool:
    """Whether `cells` have a word above each number of the row below."""
    if len(cells) != len(row_below) or any(is_audio_name(cell.strip()) for cell in cells):
        return False
    pairs = zip(cells, row_below, strict=True)
    above = [cell.strip() for cell, below in pairs if is_number(below)]
    return sum(map(bool, above)) > 1 and not any(map(is_number, above))


def _is_title(line: str, delimiter: str) -> bool:
    """At most one cell, which is neither a file's name nor an event typed with spaces."""
    filled = [cell.strip() for cell in _cells(line, delimiter) if cell.strip()]
    if len(filled) != 1:
        return not filled
    return not is_audio_name(filled[0]) and sum(map(is_number, filled[0].split())) < 2
