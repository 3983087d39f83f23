"""The report's tables of single classes: their scores and their confusions."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from sedsep.report import wording
from sedsep.report.document import Cell, Section, Table
from sedsep.report.entries import Entry
from sedsep.scoring.result import DetectionResult

MOST_CONFUSED_CLASSES = 15


def class_sections(entries: Sequence[Entry]) -> list[Section]:
    """`entries` are detection systems on one set."""
    place = f"On {wording.set_title(entries[0].row)}."
    note = (
        f"{place} True classes run down, detected ones across. The diagonal holds hits, the last "
        "column misses, and the last row false alarms that no other class explains."
    )
    confusions = [_confusions(entry, is_folded=i > 0) for i, entry in enumerate(entries)]
    return [
        Section("Each class", [place], _scores(entries), is_detail=True),
        Section("Confusions", [note], confusions, is_detail=True),
    ]


def detection_runs(entry: Entry) -> Sequence[DetectionResult]:
    return cast(Sequence[DetectionResult], entry.runs)


def _scores(entries: Sequence[Entry]) -> list[Table]:
    means = [
        pd.concat(run.per_class for run in detection_runs(entry))
        .groupby(level=0, sort=False)
        .mean()
        for entry in entries
    ]
    header = ["Class", "Events", *(entry.system for entry in entries)]
    tables: list[Table] = []
    for key in ("collar_f1", "collar_precision", "collar_recall", "psds_2020", "segment_f1"):
        columns = [[Cell(f"{value:.3f}", shade=value) for value in mean[key]] for mean in means]
        rows = [
            [Cell(name), Cell(f"{events:,.0f}"), *cells]
            for (name, events), *cells in zip(means[0]["events"].items(), *columns, strict=True)
        ]
        tables.append(Table(wording.LABELS[key], header, rows, is_folded=bool(tables)))
    return tables


def _confusions(entry: Entry, is_folded: bool) -> Table:
    confusion = detection_runs(entry)[0].confusion
    assert confusion is not None
    counts, classes = confusion.to_numpy(), len(confusion) - 1
    errors = (counts.sum(0) + counts.sum(1) - 2 * counts.diagonal())[:classes]
    kept = [*np.sort(np.argsort(-errors, kind="stable")[:MOST_CONFUSED_CLASSES]), classes]
    names, shares = confusion.index[kept], counts / counts.sum(1, keepdims=True).clip(min=1)
    rows = [
        [
            Cell(name),
            *(Cell(f"{counts[true, found] or ''}", shade=shares[true, found]) for found in kept),
        ]
        for name, true in zip(names, kept, strict=True)
    ]
    title = entry.system + (", first seed" if len(entry.runs) > 1 else "")
    if classes > MOST_CONFUSED_CLASSES:
        title += f": the {MOST_CONFUSED_CLASSES} of {classes} classes with most errors"
    return Table(title, ["", *names], rows, is_folded)
