"""A folder of isolated sounds as a table, with no sound in two splits."""

import logging
import re
from pathlib import Path

import pandas as pd

from sedsep.audio.files import find_audio
from sedsep.audio.recording import AudioFile
from sedsep.errors import UserError
from sedsep.limits import check_file_name
from sedsep.progress import progress
from sedsep.soundscapes.soundbank_splits import split_sounds
from sedsep.soundscapes.trimming import trim_silence
from sedsep.splits.given import split_named
from sedsep.splits.record import SplitHistory

logger = logging.getLogger(__name__)

COLUMNS = ["path", "split", "role", "label", "duration"]
SPLITS = ("train", "validation", "eval")
ROLES = ("foreground", "background", "interference")
ROLE_FOLDERS = {role + plural: role for role in ROLES for plural in ("", "s")}
LAYOUT = "[<split>/][<role>/]<class>/*.wav"
DESED_FOLDERS = re.compile(f"^(?:audio/)?({'|'.join(SPLITS)})/soundbank/")


def scan_soundbank(
    root: Path, seed: int, splits: Path | None = None, history: SplitHistory | None = None
) -> pd.DataFrame:
    """A row for each usable file below `root`, laid out as `[<split>/][<role>/]<label>/*`.

    `duration` is seconds, and `label` has lost DESED's `_nOn` and `_nOff`. A split that neither a
    folder nor the table `splits` gives is taken from the training files, class by class. Files
    that are left out are logged. If any sound lies in silence, a column `start` says where in
    its file each sound begins.
    """
    table = list_sounds(root)
    root = root.resolve()
    if len(table):
        table = split_sounds(table, root, seed, splits, history or SplitHistory())
    if not ((table["role"] == "foreground") & (table["split"] == "train")).any():
        raise UserError(f"{root}: no foreground sounds to train on. Expected {LAYOUT}.")
    _report_gaps(table)
    return trim_silence(table[COLUMNS].reset_index(drop=True))


def list_sounds(root: Path) -> pd.DataFrame:
    """The usable files below `root`, untrimmed, each in the split that its folder names."""
    if not root.is_dir():
        raise UserError(f"{root}: no such folder. A soundbank has a folder of sounds per class.")
    root = root.resolve()
    # DESED keeps its soundbank beside recordings that are no part of it.
    desed = [root / top / split / "soundbank" for top in ("audio", "") for split in SPLITS]
    folders = [folder for folder in desed if folder.is_dir()] or [root]
    paths = [path for folder in folders for path in find_audio(folder)]
    table = pd.DataFrame([(str(path), *_locate(path, root)) for path in paths], columns=COLUMNS[:4])
    if (table["role"] == "foreground").any() and len(stray := table[table["role"] == ""]):
        raise UserError(f"{stray['path'].iloc[0]}: is in none of the folders {', '.join(ROLES)}.")
    return with_durations(table.replace({"role": {"": "foreground"}}))


def read_soundbank(path: Path) -> pd.DataFrame:
    """A saved table of `scan_soundbank`."""
    types = dict.fromkeys(COLUMNS, str) | {"duration": float, "start": float}
    return pd.read_csv(path, sep="\t", dtype=types, na_filter=False)


def with_durations(table: pd.DataFrame) -> pd.DataFrame:
    """Add `duration`, and drop the rows whose `path` is unreadable, empty or silent."""
    durations = [_duration(path) for path in progress(table["path"], "Checking sounds")]
    table = table.assign(duration=durations)
    return table[table["duration"] > 0].copy()


def _duration(path: str) -> float:
    try:
        check_file_name(path)
        file = AudioFile.open(Path(path))
        if any(block.any() for block in file.blocks(4096)):
            return file.samples / file.sample_rate
        raise UserError(f"{path}: is silent.")
    except UserError as error:
        logger.warning("%s Left out.", error)
        return 0.0


def _locate(path: Path, root: Path) -> tuple[str, str, str]:
    """Split, role and label, from the folders above `path`. The role may be empty."""
    below = DESED_FOLDERS.sub(r"\1/", path.relative_to(root).as_posix())
    folders = below.split("/")[:-1]
    split, role = "train", ""
    # A folder `train` that holds the sounds themselves is a class: that of trains.
    if len(folders) > 1 and split_named(folders[0]):
        split = split_named(folders.pop(0)).replace("test", "eval")
    if folders and folders[0].lower() in ROLE_FOLDERS:
        role = ROLE_FOLDERS[folders.pop(0).lower()]
    if not folders and role in ("", "foreground"):
        raise UserError(f"{path}: has no class. Move it into a folder named after its class.")
    if len(folders) > 1 and any(split_named(f) or f.lower() in ROLE_FOLDERS for f in folders):
        raise UserError(f"{path}: does not fit {root}/{LAYOUT}. Is the soundbank further down?")
    return split, role, re.sub("(_nOn|_nOff)+$", "", folders[0]) if folders else role


def _report_gaps(table: pd.DataFrame) -> None:
    for label, splits in table[table["role"] == "foreground"].groupby("label")["split"]:
        if absent := [split for split in SPLITS if split not in set(splits)]:
            logger.warning(
                "The class '%s' has no sound in %s: it needs a different file for each split.",
                label,
                " or ".join(absent),
            )
    with_backgrounds = set(table["split"][table["role"] == "background"])
    if absent := [split for split in SPLITS if split not in with_backgrounds]:
        logger.warning("No background sound in %s: noise is generated.", " or ".join(absent))
