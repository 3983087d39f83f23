"""Reading labels and durations. A file's format is recognised by its content."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

import charset_normalizer
import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.labels.delimited import parse_table
from sedsep.labels.documents import parse_document
from sedsep.labels.events import EVENT_COLUMNS, Labels
from sedsep.labels.interpreting import interpret, missing_column, require_names
from sedsep.labels.table import Table

LABEL_SUFFIXES = {".tsv", ".csv", ".txt", ".ann", ".lab", ".jams", ".json"}
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_NOT_LABELS = {"readme", "license", "licence"}
_TOOL_SUFFIX = re.compile(
    r"(\.Table\.\d+)?\.selections$|\.BirdNET\.(selection\.table|results)$|\.(audacity|labels)$",
    re.IGNORECASE,
)


def read_labels(path: Path) -> Labels:
    """Read a label file, or all those below a folder.

    A table that names no audio is about the recording with its own name: below the folder,
    `siteA/a.Table.1.selections.txt` labels `siteA/a`.
    """
    if not path.is_dir():
        return interpret(_read_table(path), _recording_name(Path(path.name)))
    tables = {
        file.relative_to(path): interpret(
            _read_table(file), _recording_name(file.relative_to(path))
        )
        for file in find_label_files(path)
    }
    if not tables:
        raise UserError(f"{path}: holds no label files ({', '.join(sorted(LABEL_SUFFIXES))}).")
    kinds = {labels.kind: file for file, labels in tables.items()}
    if len(kinds) > 1:
        examples = ", ".join(f"{file} is {kind}" for kind, file in kinds.items())
        raise UserError(f"{path}: mixes kinds of labels ({examples}). Give each kind separately.")
    return _merge(_keep_folders_apart(tables))


def read_durations(path: Path) -> dict[str, float]:
    """Seconds by file name, from a table with the columns `filename` and `duration`."""
    table = _read_table(path)
    for role in ("filename", "duration"):
        if role not in table.roles:
            raise missing_column(table, role)
    files, (seconds,) = table.names("filename"), table.seconds("duration")
    named = files != ""
    require_names(table, files, ~np.isnan(seconds))
    table.refuse(named & ~(seconds > 0), lambda row: f"{files[row]} needs a duration above zero.")
    durations = dict(zip(files[named], seconds[named].tolist(), strict=True))
    table.refuse(
        named & (seconds != [durations.get(name, 0.0) for name in files]),
        lambda row: (
            f"{files[row]} lasts {seconds[row]} s here and {durations[files[row]]} s further "
            "down. Remove the wrong row."
        ),
    )
    return durations


def find_label_files(folder: Path) -> list[Path]:
    """The files below `folder` that `read_labels` reads, sorted."""
    files = {
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in LABEL_SUFFIXES
        and file.stem.lower() not in _NOT_LABELS
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and not file.is_dir()
    }
    # Scaper writes each soundscape's events twice, and DESED tidies only those in the `.txt`.
    return sorted(f for f in files if f.suffix != ".jams" or f.with_suffix(".txt") not in files)


def _recording_name(path: Path) -> str:
    return _TOOL_SUFFIX.sub("", path.with_suffix("").as_posix())


def _read_table(path: Path) -> Table:
    if not path.exists():
        raise UserError(f"{path}: no such file.")
    match = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=ENCODINGS).best()
    if match is None or "\0" in (text := str(match)):
        raise UserError(f"{path}: not a text file in a known encoding. Save it as CSV UTF-8.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    is_json = path.suffix.lower() in (".json", ".jams") or re.match(r"\s*(\{|\[\s*[]{])", text)
    return (parse_document if is_json else parse_table)(text, str(path))


def _keep_folders_apart(tables: dict[Path, Labels]) -> list[Labels]:
    """Where tables in several folders name `0001.wav`, each means the one in its own folder."""
    folders = defaultdict(set)
    for file, labels in tables.items():
        for name in labels.filenames:
            folders[name].add(file.parent)
    parts = []
    for file, labels in tables.items():
        shared = [n for n in labels.filenames if len(folders[n]) > 1 and not re.search(r"[/\\]", n)]
        renamed = {name: str(PurePosixPath(*file.parent.parts, name)) for name in shared}
        parts.append(_rename(labels, renamed) if renamed else labels)
    return parts


def _rename(labels: Labels, names: dict[str, str]) -> Labels:
    def renamed(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(filename=[names.get(name, name) for name in rows["filename"]])

    filenames = [names.get(name, name) for name in labels.filenames]
    return Labels(renamed(labels.events), renamed(labels.tags), filenames, labels.kind)


def _merge(parts: list[Labels]) -> Labels:
    """One set of labels, in which an event that two tables give counts once."""
    merged = replace(parts[0], filenames=list(dict.fromkeys(n for p in parts for n in p.filenames)))
    if tags := [part.tags for part in parts if len(part.tags)]:
        return replace(merged, tags=pd.concat(tags).drop_duplicates(ignore_index=True))
    if tables := [part.events for part in parts if len(part.events)]:
        events = pd.concat(tables, ignore_index=True)
        source = pd.Series(np.repeat(np.arange(len(tables)), [len(table) for table in tables]))
        first = source.groupby([events[column] for column in EVENT_COLUMNS]).transform("min")
        return replace(merged, events=events[source == first].reset_index(drop=True))
    return merged
