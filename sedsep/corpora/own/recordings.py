"""Reading whole recordings, and matching the label tables to them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from sedsep.audio.files import find_audio
from sedsep.corpora.check import SLACK
from sedsep.corpora.clips import Fault, make_table, measure_all
from sedsep.corpora.own.kaldi import Segment, read_kaldi
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError, listed
from sedsep.labels.events import EVENT_COLUMNS, Labels
from sedsep.labels.files import find_label_files
from sedsep.labels.matching import match_names
from sedsep.labels.options import LabelOptions
from sedsep.labels.reading import LabelReader

COLUMNS = ["recording", "path", "start", "duration", "site"]


@dataclass(frozen=True)
class Recordings:
    table: pd.DataFrame
    """`COLUMNS`, and `kind`: strong if a recording has timed labels, else weak or unlabelled."""
    events: pd.DataFrame
    tags: pd.DataFrame
    verdicts: pd.DataFrame
    """In these three tables, `filename` is a `recording` of `table`."""

    @property
    def durations(self) -> dict[str, float]:
        return dict(zip(self.table["recording"], self.table["duration"], strict=True))

    def or_reviewed(self) -> "Recordings":
        """If reviews are the only labels, their accepted events decide a recipe's settings."""
        if (self.table["kind"] != "unlabelled").any():
            return self
        events = self.verdicts.loc[self.verdicts["present"], EVENT_COLUMNS]
        kinds = self.table["kind"].mask(self.table["recording"].isin(events["filename"]), "strong")
        return replace(self, table=self.table.assign(kind=kinds), events=events)


def read_recordings(
    audio: Path, label_paths: Sequence[Path], options: LabelOptions, report: ValidationReport
) -> Recordings:
    sites = _list_audio(audio)
    table = _measure(sites, report)
    named: dict[str, set[str]] = {"strong": set(), "weak": set(), "unlabelled": set()}
    events, tags, verdicts = (make_table(name, []) for name in ("events", "tags", "verdicts"))
    # Missing audio is found here, since labels may name a `wav.scp`'s files as well as its keys.
    durations = dict(zip(table["recording"], table["duration"], strict=True))
    reader = LabelReader(replace(options, skip_missing_audio=False), durations)
    for path, labels in _read_all(reader, label_paths, report):
        matches = _match(labels.filenames, list(sites))
        missing = [name for name in labels.filenames if name not in matches]
        if missing and options.skip_missing_audio:
            report.warnings.append(
                f"{path}: left out the labels of missing recordings: {listed(missing)}."
            )
        else:
            report.fatal += [
                f"{path}: labels {name}, which is missing from {audio}. Add the audio, correct "
                "the name, or set `skip_missing_audio: true` under `recordings`."
                for name in missing
            ]
        report.fatal += _competing_tables(path, matches) if path.is_dir() else []
        if labels.verdicts is not None:
            # A review leaves most of a recording unheard, so it does not make it a labelled one.
            named["unlabelled"] |= set(matches.values())
            verdicts = _append_labels(verdicts, labels.verdicts, matches)
            continue
        named[labels.kind] |= set(matches.values())
        events = _append_labels(events, labels.events[EVENT_COLUMNS], matches)
        tags = _append_labels(tags, labels.tags, matches)
    if not report.fatal:  # A table that could not be read may be the one that an option means.
        reader.check_options_were_used()
    named["strong"] |= _with_empty_tables(
        reader, label_paths, set(table["recording"]).difference(*named.values())
    )
    kinds = {name: kind for kind in ("weak", "strong") for name in named[kind]}
    table["kind"] = [kinds.get(name, "unlabelled") for name in table["recording"]]
    mentioned = set().union(*named.values())
    if kinds and (others := [name for name in table["recording"] if name not in mentioned]):
        report.warnings.append(
            f"Used as unlabelled, since no table names them: {listed(others)}. A recording "
            "without events needs an empty table, or a row with only its name."
        )
    strong, weak = (table["recording"][table["kind"] == kind] for kind in ("strong", "weak"))
    return Recordings(
        table,
        events[events["filename"].isin(strong)],
        tags[tags["filename"].isin(weak)],
        verdicts[verdicts["filename"].isin(table["recording"])],
    )


def _list_audio(audio: Path) -> dict[Segment, str]:
    """Each recording, and its site."""
    if (scp := audio if audio.suffix == ".scp" else audio / "wav.scp").is_file():
        return {segment: str(Path(segment.path).parent) for segment in read_kaldi(scp)}
    if not audio.is_dir():
        raise UserError(f"{audio}: not a folder of recordings, nor a wav.scp.")
    names = {path: path.relative_to(audio) for path in find_audio(audio)}
    if not names:
        raise UserError(f"{audio}: holds no audio files (WAV, FLAC, Ogg, MP3 or AIFF).")
    return {Segment(name.as_posix(), str(path)): _site(name) for path, name in names.items()}


def _site(name: Path) -> str:
    return name.parts[0] if len(name.parts) > 1 else "."


def _measure(sites: dict[Segment, str], report: ValidationReport) -> pd.DataFrame:
    lengths, rows = measure_all((segment.path for segment in sites), "Checking audio"), []
    for (name, path, start, end), site in sites.items():
        if isinstance(length := lengths[path], Fault):
            report.repaired.append(f"{length.detail} Left out.")
        elif start >= length or length + SLACK < end < math.inf:
            report.fatal.append(
                f"The segment {name} goes beyond the end of {path}, {length:g} s. Correct it."
            )
        else:
            rows.append((name, path, start, min(end, length) - start, site))
    return pd.DataFrame(rows, columns=COLUMNS)


def _read_all(
    reader: LabelReader, paths: Sequence[Path], report: ValidationReport
) -> Iterator[tuple[Path, Labels]]:
    for path in paths:
        try:
            labels = reader.read(path)
        except UserError as error:
            report.fatal.append(str(error))
            # The reader stops at a folder's first bad table, and there may be more.
            for _ in _read_all(reader, find_label_files(path) if path.is_dir() else [], report):
                pass
        else:
            yield path, labels


def _competing_tables(folder: Path, matches: dict[str, str]) -> Iterator[str]:
    """Errors for tables that name one recording in two ways: one may be a detector's output."""
    first: dict[str, str] = {}
    for name, recording in matches.items():
        if first.setdefault(recording, name) != name:
            yield (
                f"{folder}: the tables of {first[recording]} and of {name} both label {recording}. "
                "Remove one, or give both one name to have them joined."
            )


def _with_empty_tables(reader: LabelReader, paths: Sequence[Path], unnamed: set[str]) -> set[str]:
    """The recordings whose own table has a header and no rows: they have no events."""
    tables = {
        file.relative_to(path).with_suffix("").as_posix(): file
        for path in paths
        if path.is_dir() and unnamed
        for file in find_label_files(path)
    }
    bare = set()
    for name, recording in match_names(tables, sorted(unnamed)).items():
        with suppress(UserError):  # `_read_all` has reported the error.
            bare |= set() if reader.read(tables[name]).filenames else {recording}
    return bare


def _match(names: list[str], segments: list[Segment]) -> dict[str, str]:
    """Maps names in labels to recordings. With a `wav.scp`, a name may be a key or a file."""
    matches = match_names(names, (segment.name for segment in segments))
    whole = {s.path: s.name for s in segments if (s.start, s.end) == (0, math.inf)}
    taken = set(matches.values())
    free = [path for path, name in whole.items() if name not in taken]
    by_file = match_names([name for name in names if name not in matches], free)
    return matches | {name: whole[path] for name, path in by_file.items()}


def _append_labels(
    known: pd.DataFrame, rows: pd.DataFrame, matches: dict[str, str]
) -> pd.DataFrame:
    rows = rows[rows["filename"].isin(matches)]
    if rows.empty:
        return known
    rows = rows.assign(filename=rows["filename"].map(matches)).astype(known.dtypes)
    return pd.concat([known, rows]).drop_duplicates(ignore_index=True)
