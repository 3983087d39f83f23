"""A table of text whose columns are looked up by role, and whose errors name their line."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.labels.cells import MISSING, clean_label, is_audio_name, parse_number, unescape_name
from sedsep.labels.columns import Roles, find_column, find_roles, normalise, seconds_per_unit
from sedsep.limits import MAX_EVENT_SECONDS

_DECIMAL_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_JSON = re.compile(r"""\[\s*([\[{"']|\]$)|\{\s*["']""")
# Beside a common name, these name the same species again.
_OTHER_SPECIES_NAMES = ("speciescode", "scientificname")


@dataclass(frozen=True)
class Column:
    """Cells as `values[codes]`. Text repeats, so each distinct value is examined only once."""

    values: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray) -> "Column":
        codes, values = pd.factorize(cells)
        return cls(np.fromiter(map(str.strip, values), object, len(values)), codes)

    def __getitem__(self, row: int) -> str:
        return self.values[self.codes[row]]

    def map(self, function: Callable[[str], object], dtype: type) -> np.ndarray:
        return np.fromiter(map(function, self.values), dtype, len(self.values))[self.codes]

    def missing(self) -> np.ndarray:
        return self.map(set(MISSING).__contains__, bool)


@dataclass(frozen=True)
class Table:
    origin: str
    header: list[str]
    cells: np.ndarray
    """Strings, `[row, column]`."""
    locate: Callable[[int], str]
    """Gives the place of a row for messages, such as `labels.tsv:14`."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's `--column` options."""
    implied: Mapping[str, str] = field(default_factory=dict)
    """The heading for each role, where the file's format settles it."""
    tool: str = ""
    """The program that wrote the table, where that affects how it is read."""

    @cached_property
    def roles(self) -> Roles:
        return find_roles(self.header, self.implied, self.chosen)

    def is_chosen(self, role: str) -> bool:
        """Whether the user has named one of these columns for `role`, or said that none has it."""
        heading = self.chosen.get(role)
        return heading is not None and (not heading or bool(find_column(self.header, heading)))

    def heading(self, position: int) -> str:
        return self.header[position].strip() or str(position + 1)

    def at(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = Column.of(self.cells[:, position])
        return self._columns[position]

    @cached_property
    def _columns(self) -> dict[int, Column]:
        return {}

    def column(self, role: str) -> Column:
        """The column that has `role`, or a blank one if there is none."""
        columns = {i: self.at(i) for i in self.roles.get(role, [])}
        filled = {i: column for i, column in columns.items() if any(column.values)}
        if not filled:
            return Column(np.array([""], dtype=object), np.zeros(len(self.cells), int))
        headings = {i: normalise(self.header[i]) for i in filled}
        if "commonname" in headings.values():
            filled = {i: filled[i] for i in filled if headings[i] not in _OTHER_SPECIES_NAMES}
        first, *others = filled.values()
        if any((other.map(str, object) != first.map(str, object)).any() for other in others):
            names = [self.heading(i) for i in filled]
            raise UserError(
                f"{self.origin}: the columns {' and '.join(map(repr, names))} could each be the "
                f"{role}. Choose one, as in {column_option(role, names[0])}."
            )
        return first

    def without(self, rows: np.ndarray) -> "Table":
        """The same table with `rows` blanked, so that the others keep their line numbers."""
        return replace(self, cells=np.where(rows[:, None], "", self.cells))

    def example_row(self) -> tuple[str, list[str]]:
        """The place and the cells of the first row that is not blank."""
        row = int((self.cells != "").any(axis=1).argmax())
        return self.locate(row), list(self.cells[row])

    def missing_column(self, role: str) -> UserError:
        unit = " in seconds" if role in ("onset", "offset", "duration") else ""
        headings = ", ".join(repr(self.heading(i)) for i in range(len(self.header))[:30])
        return UserError(
            f"{self.origin}: none of the columns {headings} is known as the {role}{unit}. Say "
            f"which it is with {column_option(role, 'HEADING')}."
        )

    def refuse(self, faulty: np.ndarray, cause: Callable[[int], str]) -> None:
        """Raise an error for the first of the `faulty` rows, if there are any."""
        if faulty.any():
            row, others = int(faulty.argmax()), int(faulty.sum()) - 1
            more = f" The same goes for {others} more row{'s' * (others > 1)}." if others else ""
            raise UserError(f"{self.locate(row)}: {cause(row)}{more}")

    def names(self, role: str) -> np.ndarray:
        """A column of file names or classes."""
        column = self.column(role)
        self.refuse(
            column.map(_has_swallowed_rows, bool),
            lambda _: f"the {role} runs over several lines. Is a quotation mark left open?",
        )
        self.refuse(
            column.map(lambda name: bool(_JSON.match(name)) and not is_audio_name(name), bool),
            lambda row: (
                f"the {role} {column[row][:40]!r} is a piece of JSON or a list, not a name. Choose "
                f"another column with {column_option(role, 'HEADING')}, or export plain text."
            ),
        )
        if role == "event_label":
            return column.map(clean_label, object)
        self.refuse(
            column.map(_SUMMARY.fullmatch, bool),
            lambda row: f"{column[row]!r} seems to be a row of totals. Remove it.",
        )
        return column.map(unescape_name, object)

    def filenames(self) -> np.ndarray:
        """The recording that each row names, below its folder if the table has a column for it."""
        names = self.names("filename")
        if "folder" not in self.roles:
            return names
        return np.array(list(map(_in_folder, self.names("folder"), names)), dtype=object)

    def require_filenames(self, names: np.ndarray, needed: np.ndarray) -> None:
        self.refuse(
            needed & (names == ""), lambda _: "the filename is blank. Give one in each row."
        )

    def seconds(self, *roles: str) -> list[np.ndarray]:
        """Columns of times, with NaN where a time is left out."""
        columns = [self.column(role) for role in roles]
        doubtful = _doubtful_numbers(np.concatenate([column.values for column in columns]))
        return [self._seconds(*pair, doubtful) for pair in zip(roles, columns, strict=True)]

    def _seconds(self, role: str, column: Column, doubtful: set[str]) -> np.ndarray:
        times = column.map(parse_number, float)
        is_text = ~np.isfinite(times)
        self.refuse(
            is_text & ~column.missing() if is_text.any() else is_text,
            lambda row: f"{role} {column[row][:40]!r} is not a time. Write seconds, or h:mm:ss.",
        )
        self.refuse(
            column.map(doubtful.__contains__, bool),
            lambda row: (
                f"{role} {column[row]} could have a decimal mark or a thousands separator. "
                "Write all times with one decimal mark, and without separators."
            ),
        )
        heading = self.header[self.roles[role][0]] if role in self.roles else ""
        if (unit := seconds_per_unit(heading)) is None:
            raise UserError(
                f"{self.origin}: {heading!r} counts samples or frames, whose rate is unknown. "
                "Give times in seconds."
            )
        times = times if unit == 1 else (times * unit).round(9)
        self.refuse(
            (times < 0) | (times > MAX_EVENT_SECONDS),
            lambda row: (
                f"{role} {column[row]} is {'negative' if times[row] < 0 else 'over a year'}. "
                "Count seconds from the recording's start."
            ),
        )
        return times


def make_table(
    origin: str, header: list[str], rows: Sequence[Sequence[str]], locate: Callable[[int], str]
) -> Table:
    """A table from rows that are each as long as `header`."""
    cells = np.fromiter(chain.from_iterable(rows), object, len(rows) * len(header))
    return Table(origin, header, cells.reshape(len(rows), len(header)), locate)


def column_option(role: str, heading: str) -> str:
    """The option that chooses a column, as it would be typed in a shell."""
    return f"--column {role}={shlex.quote(heading) if heading else ''}"


def unnamed_columns_error(place: str, cells: list[str]) -> UserError:
    numbered = ", ".join(f"{i}: {cell[:30]!r}" for i, cell in enumerate(cells[:12], 1))
    return UserError(
        f"{place}: {len(cells)} cells ({numbered}), and no header says which is which. Give their "
        "numbers: --column onset=N, offset=N or duration=N, event_label=N and, if a column names "
        "the recordings, filename=N."
    )


def _has_swallowed_rows(name: str) -> bool:
    """A file's name may hold a line break, but not the separators of further rows as well."""
    has_break = "\n" in name or "\r" in name
    return has_break and (not is_audio_name(name) or any(mark in name for mark in "\t,;|"))


def _in_folder(folder: str, name: str) -> str:
    folder = folder.rstrip("/\\")
    has_folder = re.match(r"[/\\]|\w:", name) or name.startswith((f"{folder}/", f"{folder}\\"))
    return f"{folder}/{name}" if name and folder not in ("", ".") and not has_folder else name


def _doubtful_numbers(numbers: np.ndarray) -> set[str]:
    """Numbers like `1,234` whose mark is not the decimal mark of the table's other numbers."""
    if "," not in "".join(numbers):
        return set()
    either = set(filter(_DECIMAL_OR_THOUSANDS.fullmatch, numbers))
    marks = {mark for n in set(numbers) - either for mark in re.findall(r"[.,](?=\d+$)", n)}
    if not marks and any("." in n or re.fullmatch(r"\d{3}", n) for n in numbers):
        marks = {"."}
    return {n for n in either if marks - {n[-4]}}
