"""A table of text whose columns are looked up by role, and whose errors name their line."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.labels.cells import MISSING, clean_label, parse_number, unescape_formula
from sedsep.labels.columns import find_roles

_DECIMAL_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """Cells as `values[codes]`. Text repeats, so each distinct value is examined only once."""

    values: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray) -> "Column":
        codes, values = pd.factorize(cells)
        return cls(np.array([value.strip() for value in values], dtype=object), codes)

    def __getitem__(self, row: int) -> str:
        return self.values[self.codes[row]]

    def map(self, function: Callable[[str], object], dtype: type) -> np.ndarray:
        return np.fromiter(map(function, self.values), dtype, len(self.values))[self.codes]

    def filled(self) -> np.ndarray:
        return self.map(bool, bool)

    def missing(self) -> np.ndarray:
        return self.map(set(MISSING).__contains__, bool)


@dataclass(frozen=True)
class Table:
    origin: str
    header: list[str]
    cells: np.ndarray
    """Strings, `[row, column]`."""
    locate: Callable[[int], str]
    """Where a row came from, such as `labels.tsv:14`."""

    @cached_property
    def roles(self) -> dict[str, list[int]]:
        return find_roles(self.header)

    def column(self, role: str) -> Column:
        """The column that has `role`, which is blank if there is none."""
        columns = {i: Column.of(self.cells[:, i]) for i in self.roles.get(role, [])}
        used = {i: column for i, column in columns.items() if any(column.values)}
        if not used:
            return Column(np.array([""], dtype=object), np.zeros(len(self.cells), int))
        first, *others = used.values()
        if any((other.map(str, object) != first.map(str, object)).any() for other in others):
            raise UserError(
                f"{self.origin}: the columns {' and '.join(repr(self.header[i]) for i in used)} "
                f"could each be the {role}. Give only the right one the heading {role}."
            )
        return first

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
            column.map(lambda name: "\n" in name, bool),
            lambda _: f"the {role} runs over several lines. Is a quotation mark left open?",
        )
        if role == "event_label":
            return column.map(clean_label, object)
        self.refuse(
            column.map(_SUMMARY.fullmatch, bool),
            lambda row: f"{column[row]!r} seems to be a row of totals. Remove it.",
        )
        return column.map(unescape_formula, object)

    def seconds(self, *roles: str) -> list[np.ndarray]:
        """Columns of times, with NaN where a time is left out."""
        columns = [self.column(role) for role in roles]
        doubtful = _doubtful_numbers(np.concatenate([column.values for column in columns]))
        return [self._seconds(*pair, doubtful) for pair in zip(roles, columns, strict=True)]

    def _seconds(self, role: str, column: Column, doubtful: set[str]) -> np.ndarray:
        times = column.map(parse_number, float)
        self.refuse(
            ~np.isfinite(times) & ~column.missing(),
            lambda row: f"{role} {column[row]!r} is not a time. Write seconds, or h:mm:ss.",
        )
        self.refuse(
            column.map(doubtful.__contains__, bool),
            lambda row: (
                f"{role} {column[row]} could have a decimal mark or a thousands separator. "
                "Write all times with one decimal mark, and without separators."
            ),
        )
        self.refuse(
            times < 0,
            lambda row: f"{role} {column[row]} is negative. Count from the recording's start.",
        )
        return times


def _doubtful_numbers(numbers: np.ndarray) -> set[str]:
    """Those like `1,234`, where the table's other numbers speak against a decimal mark."""
    if "," not in "".join(numbers):
        return set()
    either = set(filter(_DECIMAL_OR_THOUSANDS.fullmatch, numbers))
    marks = {mark for n in set(numbers) - either for mark in re.findall(r"[.,](?=\d+$)", n)}
    if not marks and any("." in n or re.fullmatch(r"\d{3}", n) for n in numbers):
        marks = {"."}
    return {n for n in either if marks - {n[-4]}}
