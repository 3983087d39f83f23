"""Scoring a study, and writing its results: the console's table, Markdown, JSON and the page."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from sedsep.corpora.whole import as_scored
from sedsep.files import atomic, locked, write_json, write_text
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.writing import format_events
from sedsep.progress import progress
from sedsep.report.console import format_table
from sedsep.report.entries import Entry
from sedsep.report.evaluation import DETECTIONS, detection_entries, separation_entries
from sedsep.report.illustrations import page_extras
from sedsep.report.markdown import format_markdown
from sedsep.report.page import format_page
from sedsep.report.record import describe_run
from sedsep.report.study import Study
from sedsep.report.sweep import plot_sweep, sweep_rows

logger = logging.getLogger(__name__)


def write_results(study: Study, folders: Sequence[Path]) -> None:
    entries = separation_entries(study) + detection_entries(study)
    rows = [entry.row for entry in progress(entries, "Resampling for intervals")]
    print(format_table(rows, study.headline_set, in_full=study.is_table), flush=True)
    document = describe_run(study, rows)
    texts = {"RESULTS.md": format_markdown(document), **dict(_detection_files(study, entries))}
    sweep = sweep_rows(study) if study.sweep else []
    figure = plot_sweep(sweep) if sweep else None
    texts["report.html"] = format_page(document, page_extras(study, entries, figure))
    for folder in folders:
        with locked(folder):
            _remove_earlier(folder, texts)
            write_json(folder / "results.json", rows)
            for name, text in texts.items():
                write_text(folder / name, text)
            if figure:
                write_json(folder / "sweep.json", sweep)
                with atomic(folder / "sweep.png") as partial:
                    partial.write_bytes(figure)
        names = "report.html, RESULTS.md, results.json" + (", sweep.png" if figure else "")
        logger.info("The results are in %s: %s", folder, names)


def _detection_files(study: Study, entries: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    """Paths and texts of all that `sedsep score` needs."""
    for clips in study.test_sets if study.systems else ():
        name, data_set = clips.name, as_scored(clips.data)
        assert data_set.events is not None
        tables: dict[str, pd.DataFrame] = {f"{DETECTIONS}/{name}/reference.tsv": data_set.events}
        for entry in entries:
            tables |= entry.detections if entry.set == name else {}
        for path, events in tables.items():
            yield path, format_events(events[EVENT_COLUMNS], list(data_set.durations), "tsv")
        durations = data_set.clips[["filename", "duration"]]
        yield f"{DETECTIONS}/{name}/durations.tsv", durations.to_csv(sep="\t", index=False)


def _remove_earlier(folder: Path, kept: dict[str, str]) -> None:
    for name in ("sweep.json", "sweep.png"):
        (folder / name).unlink(missing_ok=True)
    for path in list(folder.glob(f"{DETECTIONS}/*/*.tsv")):
        if path.relative_to(folder).as_posix() not in kept:
            path.unlink()
    for emptied in [*folder.glob(f"{DETECTIONS}/*/"), *folder.glob(f"{DETECTIONS}/")]:
        if not any(emptied.iterdir()):
            emptied.rmdir()
