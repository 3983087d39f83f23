"""Folders of frame scores, as sed_scores_eval takes them, and of operating points, as psds_eval."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from sedsep.errors import UserError
from sedsep.files import write_text
from sedsep.labels.cells import clean_label, escape_formula, is_audio_name, parse_number
from sedsep.labels.files import find_label_files, read_table
from sedsep.labels.frames import DECIMALS
from sedsep.labels.matching import match_names
from sedsep.labels.writing import write_events
from sedsep.progress import progress
from sedsep.scoring.frame_scores import PSDS_THRESHOLDS, FrameScores

TIME_COLUMNS = ("onset", "offset")


def write_operating_points(folder: Path, scores: FrameScores) -> None:
    """A table of detections for each of `PSDS_THRESHOLDS`. Smooth the scores first."""
    for threshold, table in zip(PSDS_THRESHOLDS, scores.operating_points(), strict=True):
        # psds_eval takes no blank rows, so clips without detections are not listed.
        write_events(folder / f"threshold_{threshold:.2f}.tsv", table, [], "tsv")


def write_scores(folder: Path, scores: FrameScores) -> None:
    """A table for each clip: `onset`, `offset`, then a column for each class."""
    paths = score_paths(folder, scores.filenames)
    header = [*TIME_COLUMNS, *map(escape_formula, scores.classes)]
    for clip, path in enumerate(progress(paths, "Writing frame scores")):
        table = scores.score_table(clip)
        write_text(path, table.to_csv(sep="\t", index=False, header=header, lineterminator="\n"))


def score_paths(folder: Path, filenames: Iterable[str]) -> list[Path]:
    """Where `write_scores` puts each clip: under its name, less the audio suffix."""
    clips: dict[Path, str] = {}
    for name in filenames:
        stem = PurePosixPath(name.rpartition(".")[0] if is_audio_name(name) else name)
        inside = [part for part in stem.parts if part.strip("/.")]
        path = folder / f"{'/'.join(inside)}.tsv"
        if clips.setdefault(path, name) != name:
            raise UserError(f"{path}: would hold both {clips[path]} and {name}. Rename one.")
    return list(clips)


def read_scores(folder: Path, filenames: Sequence[str] = ()) -> FrameScores:
    """Read every table below `folder`. A clip takes the one of `filenames` that it matches."""
    paths = find_tables(folder)
    ids = [path.relative_to(folder).with_suffix("").as_posix() for path in paths]
    names = match_names(ids, filenames)
    classes: list[str] = []
    times, scores = [], []
    for path in progress(paths, "Reading frame scores"):
        boundaries, columns = _read_clip(path)
        classes = classes or list(columns)
        if odd := sorted(set(classes) ^ set(columns)):
            raise UserError(f"{path}: only one of this and {paths[0].name} has '{odd[0]}'.")
        times.append(boundaries)
        scores.append(np.column_stack([columns[name] for name in classes]))
    ends = [boundaries[-1] for boundaries in times]
    return FrameScores([names.get(name, name) for name in ids], scores, classes, times, ends)


def find_tables(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"{folder}: not a folder. Give the folder that holds the tables.")
    if not (paths := find_label_files(folder, name_others=True)):
        raise UserError(f"{folder}: holds no tables.")
    return paths


def _read_clip(path: Path) -> tuple[np.ndarray, Mapping[str, np.ndarray]]:
    """The frames' boundaries, and each class's scores."""
    table = read_table(path)
    rows = np.flatnonzero((table.cells != "").any(1))
    headings, columns = _columns(path, table.header)
    cells = table.cells[rows][:, columns]
    try:
        values = cells.astype(float)
    except ValueError:
        values = np.vectorize(lambda cell: parse_number(cell.strip()))(cells)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise UserError(
            f"{table.locate(rows[row])}: {headings[column]} {cells[row, column]!r} is not a number."
        )
    onsets, offsets = values[:, 0], values[:, 1]
    gaps = np.append(0, onsets[1:] - offsets[:-1]).round(DECIMALS - 2)
    if (faulty := (offsets <= onsets) | (gaps[: len(rows)] != 0)).any():
        raise UserError(
            f"{table.locate(rows[faulty.argmax()])}: a frame must start where the one before it"
            " ends, and end later. Sort the rows by onset, and leave no gaps."
        )
    boundaries = np.append(onsets, offsets[-1] if len(rows) else 0)
    return boundaries, dict(zip(headings[2:], values[:, 2:].T, strict=True))


def _columns(path: Path, header: list[str]) -> tuple[list[str], list[int]]:
    """The headings and positions of onset, offset and the classes, in that order."""
    cleaned = [clean_label(heading) for heading in header]
    written = [name.lower() if name.lower() in TIME_COLUMNS else name for name in cleaned]
    # Columns without a heading hold row numbers, or nothing.
    classes = [name for name in written if name and name not in TIME_COLUMNS]
    if not (classes and set(TIME_COLUMNS) <= set(written)) or "event_label" in classes:
        raise UserError(f"{path}: expected the columns onset, offset, then one for each class.")
    headings = [*TIME_COLUMNS, *classes]
    if repeated := [name for name in headings if written.count(name) > 1]:
        raise UserError(f"{path}: two columns are headed '{repeated[0]}'. Remove one.")
    return headings, [written.index(name) for name in headings]
