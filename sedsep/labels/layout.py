"""Where the table starts in delimited text, what separates its cells, and what its columns are."""

import csv
from dataclasses import dataclass
from itertools import takewhile

from sedsep.errors import UserError
from sedsep.labels.cells import is_audio_name, is_number
from sedsep.labels.columns import find_roles

DELIMITERS = "\t;,|"
SEARCHED_LINES = 100
SEARCHED_CHARACTERS = 10_000

# Audacity's and TUT's tables have no header. The position of the two times tells them apart.
HEADERLESS = [
    ["onset", "offset", "event_label"],
    ["filename", "onset", "offset", "event_label"],
    ["filename", "scene", "onset", "offset", "event_label"],
]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    first_row: int
    """How many lines stand above the data."""


def find_layout(lines: list[str], origin: str) -> Layout:
    """Go by a header; failing that by a row with two times, and then by an audio file's name."""
    head = [line[:SEARCHED_CHARACTERS] for line in lines[:SEARCHED_LINES]]
    headed, timed, untimed = [], [], []
    for number, line in enumerate(head, 1):
        for delimiter in [d for d in DELIMITERS if d in line] or ["\t"]:
            cells = _cells(line, delimiter)
            if header := _timed_header(cells, delimiter):
                timed.append((delimiter, header))
                break
            if any(is_audio_name(cell.strip()) for cell in cells):
                if is_audio_name(cells[0].strip()):
                    untimed.append((delimiter, _untimed_header(cells)))
            elif "onset" in (roles := find_roles(cells)) and len(roles) > 2:
                return Layout(delimiter, cells, number)
            elif len(roles) > 1 or "filename" in roles:
                headed.append(Layout(delimiter, cells, number))
    if headed:
        return max(headed, key=lambda layout: len(find_roles(layout.header)))
    if timed or untimed:
        delimiter, header = (timed or untimed)[0]
        titles = takewhile(lambda line: _is_title(_cells(line, delimiter)), head)
        return Layout(delimiter, header, len(list(titles)))
    if text := "".join(lines).strip():
        raise UserError(
            f"{origin}: found no table in text that begins {text[:60]!r}. Expected a header such "
            "as 'filename, onset, offset, event_label', or rows such as '0.5, 1.2, Dog', "
            "separated by tabs, commas or semicolons."
        )
    return Layout("\t", HEADERLESS[0], 0)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n")], delimiter=delimiter, skipinitialspace=True))


def _timed_header(cells: list[str], delimiter: str) -> list[str] | None:
    for header in HEADERLESS:
        times = cells[header.index("onset") :][:2]
        if len(times) == 2 and all(is_number(cell.strip()) for cell in times):
            extra = len(cells) - len(header)
            # Further cells might be the pieces of a label, or of decimal numbers, cut at commas.
            harmless = extra > 0 and delimiter != "," and not is_number(cells[len(header) - 1])
            return header + [""] * extra if harmless else header
    return None


def _untimed_header(cells: list[str]) -> list[str]:
    if len(cells) == 1:
        return ["filename"]
    return ["filename", "duration" if is_number(cells[1]) else "event_labels"]


def _is_title(cells: list[str]) -> bool:
    """At most one cell, which is neither a file's name nor an event typed with spaces."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    if len(filled) != 1:
        return not filled
    return not is_audio_name(filled[0]) and sum(map(is_number, filled[0].split())) < 2
