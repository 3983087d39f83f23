"""The table that stage 9 prints."""

import textwrap
from collections.abc import Sequence

from sedsep.report import wording
from sedsep.report.entries import Row

WIDTH = 100
GAP = 2


def format_table(rows: Sequence[Row], headline_set: str | None, in_full: bool) -> str:
    """In full, every set and the untuned protocol are shown too."""
    shown = [
        row
        for row in rows
        if in_full
        or not wording.is_detection(row)
        or (row["set"] == headline_set and wording.is_main(row, rows))
    ]
    groups = sorted(wording.by_set(shown, headline_set), key=lambda g: wording.is_detection(g[0]))
    blocks = [_block(group) for group in groups]
    lines = [line for block in blocks for line in block]
    room = WIDTH - max((len(cells) for _, cells in lines), default=0)
    names = max((len(name) for name, _ in lines if len(name) <= room), default=0)
    parts = ["\n".join(_line(*line, names) for line in block) for block in blocks]
    notes = [note for group in groups for note in wording.psds_note(group[0])]
    notes += wording.verdicts(rows, headline_set)
    footer = "\n".join(textwrap.fill(note, WIDTH) for note in notes)
    return "\n\n".join(filter(None, [*parts, footer])) or "There is no test set."


def _block(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """The name and the aligned cells of a heading, and of each system."""
    keys = wording.present([*wording.DECIBELS, *wording.headline(rows[0])], rows)
    task = "Detection" if wording.is_detection(rows[0]) else "Separation"
    if any(key.startswith("si_snri") for key in keys):
        task += " (SI-SNRi)"
    names = [f"{task}: {wording.set_title(rows[0])}", *(f"  {row['system']}" for row in rows)]
    columns = [[wording.LABELS[key], *(wording.score(row, key) for row in rows)] for key in keys]
    widths = [max(len("Collar F1"), *map(len, column)) + GAP for column in columns]
    return [
        (
            name,
            "".join(column[i].rjust(width) for column, width in zip(columns, widths, strict=True)),
        )
        for i, name in enumerate(names)
    ]


def _line(name: str, cells: str, width: int) -> str:
    """A long name stands above its cells."""
    if len(name) <= width:
        return name.ljust(width) + cells
    return "\n".join([textwrap.fill(name, WIDTH, subsequent_indent="    "), " " * width + cells])
