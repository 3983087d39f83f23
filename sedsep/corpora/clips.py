"""From the files that a corpus lists to the tables of a `DataSet`, leaving out what is unusable."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sedsep.audio.recording import AudioFile
from sedsep.corpora.datadir import COLUMNS, DataSet, SetInfo
from sedsep.corpora.kinds import StemRole
from sedsep.errors import UserError
from sedsep.limits import check_file_name
from sedsep.progress import progress

THREADS = 16
DECODING_BLOCK = 2**18


class Fault(NamedTuple):
    """Why a file cannot be used: `problem` is "missing", "unreadable" or "damaged"."""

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
    """A file's duration in seconds, without decoding it, or why it cannot be used."""
    try:
        check_file_name(path)
        file = AudioFile.open(Path(path))
    except UserError as error:
        return Fault("unreadable" if os.path.exists(path) else "missing", str(error))  # noqa: PTH110
    return file.samples / file.sample_rate


def measure_by_decoding(path: str) -> float | Fault:
    """Like `measure`, but it also finds damage in the middle of a file, and samples of NaN."""
    problem = "unreadable"
    try:
        file = AudioFile.open(Path(path))
        problem = "damaged"
        return sum(map(len, file.blocks(DECODING_BLOCK))) / file.sample_rate
    except UserError as error:
        return Fault(problem, str(error))


def measure_all(
    paths: Iterable[str], description: str, how: Callable[[str], float | Fault] = measure
) -> dict[str, float | Fault]:
    """Measure each file once, many at a time, since network disks answer slowly."""
    unique = list(dict.fromkeys(paths))
    with ThreadPool(THREADS) as pool:
        results = pool.imap(how, unique, chunksize=max(1, min(32, len(unique) // THREADS)))
        return dict(zip(unique, progress(results, description, total=len(unique)), strict=True))


def locate_clips(
    name: str, filenames: Sequence[str], folders: Sequence[Path]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `clips` and `left_out`. A clip comes from the first folder with a usable copy."""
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
    """The number and the tab-separated fields of each line that is not blank."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text. Save it as UTF-8, or restore it.") from None
    return [(n, line.strip().split("\t")) for n, line in enumerate(lines, 1) if line.strip()]
