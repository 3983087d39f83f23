"""Writing events for DESED's tools, Audacity, Raven and other programs."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.files import write_text
from sedsep.labels.cells import escape_formula, escape_name
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.matching import match_names

FORMATS = ("tsv", "audacity", "raven", "json")
SUFFIXES = {"raven": ".selections.txt", "audacity": ".txt", "tsv": ".tsv", "json": ".json"}
PER_RECORDING = {"audacity": ".txt", "raven": ".Table.1.selections.txt"}

BAND_COLUMNS = ["low_hz", "high_hz"]
# Raven needs a band for each selection, and refuses one that passes the recording's Nyquist
# frequency. Events that have none get one that fits every sample rate from 8 kHz.
DEFAULT_BAND = dict(zip(BAND_COLUMNS, (0.0, 4000.0), strict=True))


def format_events(
    events: pd.DataFrame, filenames: Sequence[str], format: str, confidence: bool = False
) -> str:
    """One file's text. `filenames` gives the order of recordings, and those without events.

    Raven and JSON hold any confidences. TSV and Audacity get that column only with `confidence`.
    """
    return _format(_by_recording(events, filenames), _is_scored(events, format, confidence), format)


def _is_scored(events: pd.DataFrame, format: str, asked: bool) -> bool:
    return asked or ("confidence" in events and format in ("raven", "json"))


def format_ranking(events: pd.DataFrame) -> str:
    """A TSV table with a fifth column, `confidence`, whose rows keep their order."""
    columns = [*EVENT_COLUMNS, "confidence"]
    rows = [
        [_quoted(escape_name(name)), *_timed_label(Event(onset, offset, label, score), scored=True)]
        for name, onset, offset, label, score in events[columns].itertuples(index=False)
    ]
    return _lines([columns, *rows])


def write_events(
    path: Path,
    events: pd.DataFrame,
    filenames: Sequence[str],
    format: str | None = None,
    confidence: bool = False,
) -> None:
    """Write the file `path`, or a folder where the format takes a table for each recording."""
    for file, text in plan_files(path, events, filenames, format, confidence).items():
        write_text(file, text)


def plan_files(
    path: Path,
    events: pd.DataFrame,
    filenames: Sequence[str],
    format: str | None = None,
    confidence: bool = False,
) -> dict[Path, str]:
    """The files that `write_events` writes, with their text."""
    recordings = _by_recording(events, filenames)
    named_as_file = format is None or (len(recordings) < 2 and path.suffix)
    is_file = path.is_file() or (named_as_file and not path.is_dir())
    format = format or format_of(path)
    scored = _is_scored(events, format, confidence)
    if format not in PER_RECORDING and path.is_dir():
        raise UserError(f"{path}: is a folder, but {format} is one file. Give a file's name.")
    if format not in PER_RECORDING or is_file:
        return {path: _format(recordings, scored, format)}
    return {
        path / f"{stem}{PER_RECORDING[format]}": _format({name: recordings[name]}, scored, format)
        for name, stem in _table_names(recordings).items()
    }


def shows_bands(path: Path | None, format: str | None) -> bool:
    """Whether this output has a place for each event's frequency band."""
    return (format or (path and format_of(path))) == "raven"


def format_of(path: Path) -> str:
    for format, suffix in SUFFIXES.items():
        if path.name.lower().endswith(suffix):
            return format
    choices = ", ".join(f"{SUFFIXES[format]} for {format}" for format in FORMATS)
    raise UserError(f"{path}: the name tells no format. Give --format, or end it with {choices}.")


def with_audio_bands(events: pd.DataFrame, sample_rates: Mapping[str, int]) -> pd.DataFrame:
    """Events without a band get all that their recording holds, where its rate is known."""
    recordings = events["filename"].map(match_names(events["filename"], sample_rates))
    high = events.reindex(columns=BAND_COLUMNS)["high_hz"]
    return events.assign(high_hz=high.fillna(recordings.map(sample_rates).astype(float) / 2))


def _table_names(recordings: Iterable[str]) -> dict[str, str]:
    """A distinct path inside the output folder for each recording, with its audio suffix."""
    paths: dict[str, str] = {}
    taken = set()
    for name in recordings:
        parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
        path = first_choice = "/".join(re.sub(r"^\.|:", "_", part) for part in parts) or "_"
        copy = 1
        # macOS and Windows take `A.wav` and `a.wav` for one file.
        while (key := unicodedata.normalize("NFC", path).casefold()) in taken:
            copy += 1
            path = f"{copy}/{first_choice}"
        taken.add(key)
        paths[name] = path
    return paths


class Event(NamedTuple):
    onset: float
    offset: float
    label: str
    confidence: float = np.nan
    low_hz: float = np.nan
    high_hz: float = np.nan


def _by_recording(events: pd.DataFrame, filenames: Sequence[str]) -> dict[str, list[Event]]:
    recordings: dict[str, list[Event]] = {name: [] for name in filenames}
    table = events.reindex(columns=[*EVENT_COLUMNS, "confidence", *BAND_COLUMNS])
    columns = (column.tolist() for _, column in table.fillna(DEFAULT_BAND).items())
    for name, onset, offset, label, *more in zip(*columns, strict=True):
        recordings.setdefault(name, []).append(Event(onset, offset, str(label), *more))
    return recordings


def _format(recordings: dict[str, list[Event]], scored: bool, format: str) -> str:
    if format == "tsv":
        return _desed(recordings, scored)
    if format == "json":
        return _json(recordings)
    if format not in PER_RECORDING:
        raise UserError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if len(recordings) > 1:
        raise UserError(
            f"{format.title()} takes a table for each recording, and there are "
            f"{len(recordings)}. Give an output folder, and --format {format}."
        )
    events = next(iter(recordings.values()), [])
    if format == "raven":
        return _raven(events, scored)
    return _lines(_timed_label(event, scored) for event in events)


def _desed(recordings: dict[str, list[Event]], scored: bool) -> str:
    rows = [EVENT_COLUMNS + ["confidence"] * scored]
    for name, events in recordings.items():
        cell = _quoted(escape_name(name))
        cells = [_timed_label(event, scored) for event in events] or [[""] * (3 + scored)]
        rows += [[cell, *each] for each in cells]
    return _lines(rows)


def _raven(events: list[Event], scored: bool) -> str:
    times = ["Begin Time (s)", "End Time (s)"]
    band = ["Low Freq (Hz)", "High Freq (Hz)"]
    rows = [["Selection", "View", "Channel", *times, *band, "Annotation", "Confidence"]]
    for selection, event in enumerate(events, 1):
        *times, label = _timed_label(event)
        band = [_number(event.low_hz), _number(event.high_hz)]
        place = [str(selection), "Spectrogram 1", "1", *times, *band]
        rows.append([*place, label, _number(event.confidence)])
    return _lines(row if scored else row[:-1] for row in rows)


def _json(recordings: dict[str, list[Event]]) -> str:
    events = [
        dict(zip(EVENT_COLUMNS, (name, *event), strict=True))
        | ({} if np.isnan(score) else {"confidence": score})
        for name, rows in recordings.items()
        for *event, score, _, _ in rows
    ]
    document = {"filenames": list(recordings), "events": events}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _timed_label(event: Event, scored: bool = False) -> list[str]:
    cells = [_number(event.onset), _number(event.offset), _label_cell(event.label)]
    return [*cells, _number(event.confidence)] if scored else cells


@lru_cache(maxsize=1024)
def _label_cell(label: str) -> str:
    return _quoted(escape_formula(label))


def _number(value: float) -> str:
    """The shortest digits that read back equal, without an exponent."""
    text = repr(float(value)).replace("nan", "")
    return np.format_float_positional(value) if "e" in text else text


def _quoted(text: str) -> str:
    """Quote only where necessary, because Audacity and Raven would show the marks."""
    return '"' + text.replace('"', '""') + '"' if re.search(r'^"|[\t\r\n]', text) else text


def _lines(rows: Iterable[list[str]]) -> str:
    return "".join("\t".join(row) + "\n" for row in rows)
