"""Reading the recordings that a Kaldi data directory lists in `wav.scp` and `segments`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sedsep.corpora.clips import read_fields
from sedsep.errors import UserError
from sedsep.labels.cells import is_audio_name

_ARCHIVE = re.compile(r"\.ark:\d+$")


class Segment(NamedTuple):
    name: str
    path: str
    start: float = 0.0
    end: float = math.inf


def read_kaldi(scp: Path) -> list[Segment]:
    """The segments in the file `segments` beside `scp`. Without it, each recording is one."""
    faults: list[str] = []
    paths = _read_scp(scp, faults)
    if (table := scp.with_name("segments")).is_file():
        segments = list(_read_segments(table, paths, faults))
    else:
        segments = [Segment(*entry) for entry in paths.items()]
    if not (segments or faults):
        faults.append(f"{table if paths else scp}: is empty.")
    if faults:
        raise UserError("\n".join(faults))
    return segments


def _entries(table: Path, faults: list[str]) -> Iterator[tuple[str, str, str]]:
    """For each line: its file and number for messages, its first word, and the rest of it."""
    seen = set()
    for number, fields in read_fields(table):
        key, *rest = "\t".join(fields).split(maxsplit=1)
        if key.startswith("#"):
            continue
        if key in seen:
            faults.append(f"{table}:{number}: {key} is listed twice. Remove or rename one.")
        seen.add(key)
        yield f"{table}:{number}", key, "".join(rest)


def _read_scp(scp: Path, faults: list[str]) -> dict[str, str]:
    paths = {}
    for place, key, value in _entries(scp, faults):
        path = _locate(value.strip("\"'"), scp)
        if value.endswith("|") or value.startswith("|"):
            faults.append(
                f"{place}: {key} is a command, and sedsep does not run commands from data files. "
                "Write its output to an audio file, and give that file's path."
            )
        elif _ARCHIVE.search(value) or not (is_audio_name(path.name) or path.is_file()):
            faults.append(f"{place}: expected a name, a space and the path of an audio file.")
        paths[key] = str(path)
    return paths


def _locate(written: str, scp: Path) -> Path:
    """Kaldi's relative paths start from a recipe's folder, which lies somewhere above `scp`."""
    places = (folder / written for folder in scp.parents)
    return next((path for path in places if path.is_file()), scp.parent / written)


def _read_segments(table: Path, paths: dict[str, str], faults: list[str]) -> Iterator[Segment]:
    for place, key, value in _entries(table, faults):
        try:
            recording, *times = value.split()
            start, end = map(float, times)
        except ValueError:
            faults.append(f"{place}: expected a name, a recording, and seconds such as 1.5 3.25.")
            continue
        end = math.inf if end == -1 else end
        if recording not in paths:
            faults.append(f"{place}: wav.scp does not list the recording {recording}.")
        elif not 0 <= start < end:
            faults.append(f"{place}: {key} must start at 0 or later, and before its end.")
        else:
            yield Segment(key, paths[recording], start, end)
