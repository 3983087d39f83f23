"""The parts that `RESULTS.md` and `report.html` share. All strings in them are plain text."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    """In smaller type: an interval."""
    shade: float = 0.0
    """From 0 to 1, for a heat map."""
    is_notable: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    """The first cell names the row."""
    is_folded: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str]
    tables: Sequence[Table]
    is_detail: bool = False
    """On the page, it comes after the pictures."""


@dataclass(frozen=True)
class Document:
    title: str
    verdicts: Sequence[str]
    sections: Sequence[Section]
    facts: dict[str, str]
    """Date, commit, seed, versions."""
    command: str
