"""From the files that a corpus lists to the tables of a `DataSet`, leaving out what is unusable."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sedsep.audio.files import open_audio
from sedsep.corpora.datadir import COLUMNS, DataSet, SetInfo
from sedsep.corpora.kinds import StemRole
from sedsep.errors import UserError
from sedsep.progress import progress

THREADS = 16
_CUT_SHORT = re.compile(r"^data\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_OPEN_ENDED = 0x7FFF0000  # Programs that write WAV to a pipe declare at least this many bytes.


class Fault(NamedTuple):
    problem: str
    detail: str


class Stem(NamedTuple):
    role: StemRole
    label: str
    path: str


def make_table(name: str, rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """One of the tables of a `DataSet`, with the right types even when it is empty."""
    return pd.DataFrame(list(rows), columns=list(COLUMNS[name])).astype(COLUMNS[name])


def measure(path: str) -> float | Fault:
    """A file's duration in seconds, by its header, or why it is of no use."""
    try:
        # soundfile opens one file at a time, under a lock: wait for the disk before that.
        with Path(path).open("rb") as raw:
            raw.read(1)
        with open_audio(path) as file:
            duration, notes = file.frames / file.samplerate, file.extra_info
    except (FileNotFoundError, NotADirectoryError):
        return Fault("missing", f"{path}: no such file.")
    except OSError as error:
        return Fault("unreadable", f"{path}: {error.strerror}.")
    except UserError as error:
        return Fault("unreadable", str(error))
    # libsndfile reads what is left of a truncated WAV file, and says so only in its notes.
    if (cut := _CUT_SHORT.search(notes)) and int(cut[2]) < int(cut[1]) < _OPEN_ENDED:
        return Fault("unreadable", f"{path}: truncated, with {cut[2]} of {cut[1]} bytes.")
    return duration or Fault("unreadable", f"{path}: holds no samples.")


def measure_all(paths: Iterable[str], description: str) -> dict[str, float | Fault]:
    """`measure` each file once, many at a time, since network disks answer slowly."""
    unique = list(dict.fromkeys(paths))
    with ThreadPool(THREADS) as pool:
        results = pool.imap(measure, unique, chunksize=32)
        return dict(zip(unique, progress(results, description, total=len(unique)), strict=True))


def locate_clips(
    name: str, filenames: Sequence[str], folders: Sequence[Path]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `clips` and `left_out`. A clip comes from the first folder with a sound copy."""
    clips: dict[str, tuple[str, float, float]] = {}
    faults: dict[str, Fault] = {}
    for folder in folders:
        paths = {clip: f"{folder}{os.sep}{clip}" for clip in filenames if clip not in clips}
        measured = measure_all(paths.values(), f"Checking {name}")
        for clip, path in paths.items():
            if not isinstance(result := measured[path], Fault):
                clips[clip] = (path, 0.0, result)
            elif clip not in faults or result.problem == "unreadable":
                faults[clip] = result
    return (
        make_table("clips", [(clip, *clips[clip]) for clip in filenames if clip in clips]),
        make_table("left_out", [(clip, *faults[clip]) for clip in filenames if clip not in clips]),
    )


def separation_set(name: str, info: SetInfo, mixtures: Mapping[str, Sequence[Stem]]) -> DataSet:
    """A set of clips that are the sums of their stems. One bad stem leaves out its whole clip."""
    paths = (stem.path for stems in mixtures.values() for stem in stems)
    measured = measure_all(paths, f"Checking {name}")
    clips, stem_rows, left_out = [], [], []
    for clip, stems in mixtures.items():
        results = [measured[stem.path] for stem in stems]
        if faults := [result for result in results if isinstance(result, Fault)]:
            left_out.append((clip, *faults[0]))
        else:
            clips.append((clip, "", 0.0, max(results)))
            stem_rows += [(clip, *stem) for stem in stems]
    return DataSet(
        name,
        info,
        make_table("clips", clips),
        stems=make_table("stems", stem_rows),
        left_out=make_table("left_out", left_out),
    )


def read_fields(path: Path) -> list[tuple[int, list[str]]]:
    """The number and the tab-separated fields of each line of a list, but for blank ones."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text. Save it as UTF-8, or restore it.") from None
    return [(n, line.strip().split("\t")) for n, line in enumerate(lines, 1) if line.strip()]
