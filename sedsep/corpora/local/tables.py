"""Reading the tables of a hand-written set. docs/new-corpus.md describes them."""

import os
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from sedsep.corpora.check import SLACK
from sedsep.corpora.clips import Fault, make_table, measure_all
from sedsep.corpora.datadir import COLUMNS, DataSet, read_generated_table
from sedsep.corpora.kinds import StemRole
from sedsep.corpora.local.info import read_info
from sedsep.errors import UserError, listed
from sedsep.labels.columns import find_column
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.files import read_table
from sedsep.labels.matching import match_names
from sedsep.labels.options import LabelOptions
from sedsep.labels.reading import read_labels
from sedsep.labels.table import Table


def read_set(folder: Path, needs_uses: bool = False) -> DataSet:
    """The set as it is written, with absolute paths and every duration. Nothing is cut yet."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder. A set is a folder that holds clips.tsv.")
    info = read_info(folder, needs_uses)
    is_separation = info.kind == "separation"
    stems = _read_stems(folder / "stems.tsv") if (folder / "stems.tsv").exists() else None
    if (folder / "clips.tsv").exists():
        clips = _read_clips(folder / "clips.tsv", stems if is_separation else None)
    elif is_separation and stems is not None:
        rows = [(name, "", 0.0, end) for name, end in _longest_stems(stems).items()]
        clips = make_table("clips", rows)
    else:
        raise UserError(f"{folder}: has no clips.tsv, which lists the audio in a column `path`.")
    if stems is not None:
        stems = _with_clip_names(stems, clips, folder / "stems.tsv")
    data_set = DataSet(
        folder.absolute().name,
        info,
        clips,
        tags=_read_labels(folder / "tags.tsv", "weak", clips) if info.kind == "weak" else None,
        stems=stems,
        left_out=read_generated_table(folder, "left_out"),
        origins=read_generated_table(folder, "origins"),
    )
    if info.kind != "strong":
        return data_set
    return data_set.with_events(_read_events(folder / "events.tsv", clips))


def _read_clips(path: Path, stems: pd.DataFrame | None) -> pd.DataFrame:
    """With `stems`, a clip is their sum and needs no file of its own."""
    table = _read_table(path, "clips")
    names, paths = table.filenames(), _column(table, "path")
    if stems is None and not find_column(table.header, "path"):
        paths = names
    is_named_by_path = stems is None and (paths == names).all()
    starts, durations = table.seconds("onset", "duration")
    is_row = _filled_rows(table)
    table.require_filenames(names, is_row)
    paths, starts = _absolute(paths, path.parent), np.nan_to_num(starts)
    if is_named_by_path:
        names[is_row] = _short_names(paths[is_row])
    table.refuse(
        is_row & pd.Series(names).duplicated().to_numpy(),
        lambda row: f"{names[row]} is listed twice. Give each row its own `filename`.",
    )
    table.refuse(durations == 0, lambda _: "the duration is 0. Leave it blank for the whole file.")
    if stems is None:
        table.refuse(is_row & (paths == ""), lambda row: f"{names[row]} has no path. Give one.")
    is_open = is_row & np.isnan(durations)
    if stems is None:
        ends = _measure(table, paths, is_open)
    else:
        table.refuse(
            is_row & ~pd.Series(names).isin(stems["filename"]).to_numpy(),
            lambda row: f"{names[row]} has no row in stems.tsv. Add its stems, or remove it.",
        )
        longest = _longest_stems(stems[stems["filename"].isin(names[is_open])])
        ends = np.array([longest.get(name, np.nan) for name in names])
    table.refuse(
        is_open & (starts >= ends),
        lambda row: f"start {starts[row]:g} is after the audio's end, {ends[row]:g} s. Correct it.",
    )
    durations = np.where(is_open, ends - starts, durations)
    columns = (column[is_row] for column in (names, paths, starts, durations))
    return make_table("clips", zip(*columns, strict=True))


def _read_stems(path: Path) -> pd.DataFrame:
    table = _read_table(path, "stems")
    if not all(find_column(table.header, heading) for heading in ("filename", "path")):
        raise UserError(
            f"{path}: needs the columns filename (of the mixture) and path (of a stem)."
        )
    names, paths = table.filenames(), _absolute(_column(table, "path"), path.parent)
    roles, labels = _column(table, "role"), table.names("event_label")
    roles[roles == ""] = "other"
    is_row = _filled_rows(table)
    table.require_filenames(names, is_row)
    table.refuse(is_row & (paths == ""), lambda _: "the path is blank. Give one in each row.")
    table.refuse(
        ~np.isin(roles, get_args(StemRole)),
        lambda row: f"the role '{roles[row]}' is none of {', '.join(get_args(StemRole))}.",
    )
    table.refuse(
        (roles == "foreground") & (labels == ""),
        lambda _: "a foreground stem needs its class in the column `label`.",
    )
    columns = (column[is_row] for column in (names, roles, labels, paths))
    return make_table("stems", zip(*columns, strict=True))


def _read_events(path: Path, clips: pd.DataFrame) -> pd.DataFrame:
    events = _read_labels(path, "strong", clips)
    ends = events["filename"].map(clips.set_index("filename")["duration"]).astype(float)
    for event in events[(events["onset"] >= ends) & (events["offset"] > ends + SLACK)].itertuples():
        raise UserError(
            f"{path}: {event.event_label} at {event.onset:g} s starts after the end of "
            f"{event.filename}, {ends[event.Index]:g} s. Count seconds from the clip's start."
        )
    if "confidence" not in events:
        return events[EVENT_COLUMNS]
    events = events.fillna({"confidence": 1.0})
    for event in events[~events["confidence"].between(0, 1)].itertuples():
        raise UserError(
            f"{path}: {event.event_label} at {event.onset:g} s in {event.filename} has the "
            f"confidence {event.confidence:g}. Soft labels run from 0 to 1."
        )
    return events[[*EVENT_COLUMNS, "confidence"]]


def _read_labels(path: Path, kind: str, clips: pd.DataFrame) -> pd.DataFrame:
    labels = read_labels(path, LabelOptions(min_confidence=0 if kind == "strong" else None))
    if labels.kind != kind:
        columns = ", ".join(COLUMNS[path.stem])
        raise UserError(f"{path}: needs the columns {columns}, but its labels are {labels.kind}.")
    rows = labels.events if kind == "strong" else labels.tags
    return _with_clip_names(rows, clips, path)


def _with_clip_names(rows: pd.DataFrame, clips: pd.DataFrame, origin: Path) -> pd.DataFrame:
    """Other tables may name a clip without its folder or its suffix, if that is unambiguous."""
    names = list(rows["filename"].unique())
    matches = match_names(names, clips["filename"])
    if unknown := [name for name in names if name not in matches]:
        raise UserError(
            f"{origin}: names {listed(unknown)}, which clips.tsv does not list. Add the audio "
            "there, or correct the name."
        )
    return rows.assign(filename=rows["filename"].map(matches).astype(object))


def _read_table(path: Path, name: str) -> Table:
    table = read_table(path)
    headings = [table.heading(position) for position in range(len(table.header))]
    if headings == ["1"]:  # A plain list of files.
        return replace(table, header=["path"], implied={})
    known = {position for column in COLUMNS[name] for position in find_column(headings, column)}
    for position, heading in enumerate(headings):
        if position not in known and (table.cells[:, position] != "").any():
            raise UserError(
                f"{path}: unknown column '{heading}'. The first line names the columns, which "
                f"may be {', '.join(COLUMNS[name])}."
            )
    return table


def _filled_rows(table: Table) -> np.ndarray:
    columns = map(table.at, range(len(table.header)))
    return np.any([column.map(bool, bool) for column in columns], axis=0)


def _column(table: Table, heading: str) -> np.ndarray:
    if positions := find_column(table.header, heading):
        return table.at(positions[0]).map(str, object)
    return np.full(len(table.cells), "", object)


def _absolute(paths: np.ndarray, folder: Path) -> np.ndarray:
    base = folder.absolute()
    # Unlike Path.expanduser, this accepts a file whose name merely starts with a tilde.
    expanded = map(os.path.expanduser, paths)
    return np.array([path and str(base / path) for path in expanded], object)


def _short_names(paths: np.ndarray) -> np.ndarray:
    """Each path below the folder that holds them all, so that moving the audio renames nothing."""
    whole = [os.path.normpath(path) for path in paths]
    root = os.path.commonpath([Path(path).parent for path in whole]) if whole else ""
    return np.array([os.path.relpath(path, root) for path in whole], object)


def _measure(table: Table, paths: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The seconds of the `wanted` rows' files, and NaN for the others."""
    measured = measure_all(paths[wanted], f"Measuring {Path(table.origin).parent.name}")
    faults = {path: each.detail for path, each in measured.items() if isinstance(each, Fault)}
    table.refuse(
        np.array([path in faults for path in paths], bool),
        lambda row: f"{faults[paths[row]]} A relative path starts at the set's folder.",
    )
    return np.array([measured.get(path, np.nan) for path in paths], float)


def _longest_stems(stems: pd.DataFrame) -> dict[str, float]:
    measured = measure_all(stems["path"], "Measuring stems")
    for each in measured.values():
        if isinstance(each, Fault):
            raise UserError(f"{each.detail} A relative path in stems.tsv starts at its folder.")
    return stems["path"].map(measured).groupby(stems["filename"], sort=False).max().to_dict()
