"""Reading labels and durations from files and folders."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from sedsep.audio.files import audio_info, find_audio
from sedsep.errors import UserError, listed
from sedsep.labels.events import EVENT_COLUMNS, Labels
from sedsep.labels.files import LABEL_SUFFIXES, find_label_files, read_table, recording_name
from sedsep.labels.interpreting import Interpreter
from sedsep.labels.matching import match_names
from sedsep.labels.options import LabelOptions
from sedsep.labels.table import Table, column_option
from sedsep.labels.tools import standardise

log = logging.getLogger(__name__)


def read_labels(
    path: Path, options: LabelOptions | None = None, durations: Mapping[str, float] | None = None
) -> Labels:
    """Read a label file, or all those below a folder. Formats are recognised by their content.

    A table that names no audio is about the recording with its own name: below the folder,
    `siteA/a.Table.1.selections.txt` labels `siteA/a`. `durations` gives the seconds of each
    recording, where the audio is at hand.

    Example:
        labels = read_labels(Path("calls.csv"), LabelOptions(columns={"event_label": "Bird"}))
        labels.events  # filename, onset, offset, event_label
    """
    reader = LabelReader(options, durations)
    labels = reader.read(path)
    reader.check_options_were_used()
    return labels


class LabelReader:
    """Reads several paths under one set of options, each of which need suit only some of them."""

    def __init__(
        self,
        options: LabelOptions | None = None,
        durations: Mapping[str, float] | None = None,
        keep_bands: bool = False,
    ) -> None:
        self.options, self.durations = options or LabelOptions(), durations
        self._interpreter = Interpreter(self.options.classes, durations or {}, keep_bands)
        self.sample_rates: dict[str, int] = {}
        """Of the recordings, if `load_durations` was given their folder."""
        self._roles_found: set[str] = set()

    def load_durations(self, path: Path) -> dict[str, float]:
        """Read each recording's seconds from a table or a folder of audio, and keep them."""
        if path.is_dir():
            files = {file.relative_to(path).as_posix(): file for file in find_audio(path)}
            infos = {name: audio_info(file) for name, file in files.items()}
            durations = {name: info.duration for name, info in infos.items()}
            self.sample_rates = {name: info.sample_rate for name, info in infos.items()}
        else:
            # Numbers and empty headings describe the label tables only.
            columns = {r: h for r, h in self.options.columns.items() if h and not h.isdigit()}
            table = read_table(path, columns)
            self._roles_found.update(filter(table.is_chosen, columns))
            durations = _durations(table)
        self.durations = durations
        self._interpreter = Interpreter(
            self.options.classes, durations, self._interpreter.keep_bands
        )
        return durations

    def read_detections(self, path: Path) -> Labels:
        """Read a system's output, in which every row is a detection, whatever its confidence."""
        return self._read(path, 0)

    def read(self, path: Path) -> Labels:
        return self._read(path, self.options.min_confidence)

    def check_options_were_used(self) -> None:
        """Refuse a heading or a class that no table had, since it is probably mistyped."""
        for role, heading in self.options.columns.items():
            if heading and role not in self._roles_found:
                raise UserError(
                    f"{column_option(role, heading)}: no table has this column. Is it mistyped?"
                )
        seen = self._interpreter.classes_seen
        if unseen := sorted(self._interpreter.wanted - seen):
            raise UserError(
                f"--class {unseen[0]}: the labels have no such class. They have "
                f"{listed(sorted(seen - {''})) or 'none'}."
            )

    def _read(self, path: Path, min_confidence: float | None) -> Labels:
        self._interpreter.left_out.clear()
        if path.is_dir():
            labels = self._read_folder(path, min_confidence)
        else:
            labels = self._read_file(path, path.parent, min_confidence)
        for reason, rows in (+self._interpreter.left_out).items():
            log.warning(f"{path}: left out {rows} row{'s' * (rows > 1)} {reason}.")
        return self._without_missing_audio(labels, path)

    def _read_file(self, file: Path, folder: Path, min_confidence: float | None) -> Labels:
        as_saved = read_table(file, self.options.columns)
        table = standardise(as_saved)
        for each in (as_saved, table):
            self._roles_found.update(filter(each.is_chosen, self.options.columns))
        recording = recording_name(file.relative_to(folder), table.tool)
        return self._interpreter.interpret(table, recording, min_confidence)

    def _read_folder(self, folder: Path, min_confidence: float | None) -> Labels:
        files = find_label_files(folder, name_others=True)
        if not files:
            raise UserError(f"{folder}: holds no label files ({', '.join(LABEL_SUFFIXES)}).")
        tables = {
            file.relative_to(folder): self._read_file(file, folder, min_confidence)
            for file in files
        }
        kinds = {
            labels.kind if labels.verdicts is None else "a review": file
            for file, labels in tables.items()
        }
        if len(kinds) > 1:
            examples = ", ".join(f"{file} is {kind}" for kind, file in kinds.items())
            raise UserError(
                f"{folder}: mixes kinds of labels ({examples}). Give each kind separately."
            )
        return _merge(_keep_folders_apart(tables))

    def _without_missing_audio(self, labels: Labels, path: Path) -> Labels:
        if not self.options.skip_missing_audio or self.durations is None:
            return labels
        found = match_names(labels.filenames, self.durations)
        if not (missing := [name for name in labels.filenames if name not in found]):
            return labels
        log.warning(f"{path}: left out the labels of missing recordings: {listed(missing)}.")
        events, tags = (
            rows[rows["filename"].isin(found)].reset_index(drop=True)
            for rows in (labels.events, labels.tags)
        )
        return replace(labels, events=events, tags=tags, filenames=list(found))


def read_durations(path: Path) -> dict[str, float]:
    """Seconds by file name, from a table with the columns `filename` and `duration`."""
    return _durations(read_table(path))


def _durations(table: Table) -> dict[str, float]:
    for role in ("filename", "duration"):
        if role not in table.roles:
            raise table.missing_column(role)
    files, (seconds,) = table.filenames(), table.seconds("duration")
    named = files != ""
    table.require_filenames(files, ~np.isnan(seconds))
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
    verdicts = None if labels.verdicts is None else renamed(labels.verdicts)
    return Labels(renamed(labels.events), renamed(labels.tags), filenames, labels.kind, verdicts)


def _merge(parts: list[Labels]) -> Labels:
    """One set of labels, in which an event that two tables give counts once."""
    merged = replace(parts[0], filenames=list(dict.fromkeys(n for p in parts for n in p.filenames)))
    if reviews := [part.verdicts for part in parts if part.verdicts is not None]:
        merged = replace(merged, verdicts=pd.concat(reviews).drop_duplicates(ignore_index=True))
    if tags := [part.tags for part in parts if len(part.tags)]:
        return replace(merged, tags=pd.concat(tags).drop_duplicates(ignore_index=True))
    if tables := [part.events for part in parts if len(part.events)]:
        events = pd.concat(tables, ignore_index=True)
        source = pd.Series(np.repeat(np.arange(len(tables)), [len(table) for table in tables]))
        first = source.groupby([events[column] for column in EVENT_COLUMNS]).transform("min")
        return replace(merged, events=events[source == first].reset_index(drop=True))
    return merged
