"""Where DESED's tables, audio and stems lie, in the layouts of 2020 and of 2021 onwards."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sedsep.corpora.clips import Stem
from sedsep.corpora.kinds import StemRole

logger = logging.getLogger(__name__)

CLASSES = (
    "Alarm_bell_ringing",
    "Blender",
    "Cat",
    "Dishes",
    "Dog",
    "Electric_shaver_toothbrush",
    "Frying",
    "Running_water",
    "Speech",
    "Vacuum_cleaner",
)
SAMPLE_RATE = 16000
"""The baselines' rate. The recordings are published at 44.1 kHz."""
CLIP_SECONDS = 10.0

Year = Literal[2020, 2021]

# Where the organisers' archives and scripts put an `audio/` and a `metadata/` folder.
BASES = (".", "dataset", "dcase_synth", "dataset/dcase_synth", "synthetic", "soundbank")

_STEM_NAME = re.compile(r"(background|foreground)\d+_(.+)\.wav")


@dataclass(frozen=True)
class SetPaths:
    """A set's table below `metadata/`, and the folders below `audio/` that may hold its clips."""

    table: str
    folders: tuple[str, ...]

    def find_table(self, root: Path) -> Path | None:
        return next(iter(find(root, f"metadata/{self.table}")), None)

    def find_folders(self, root: Path) -> list[Path]:
        """The folders that exist: originals first, then the baselines' 16 kHz copies."""
        names = [f"audio/{folder}{copy}" for copy in ("", "_16k") for folder in self.folders]
        return [path for name in names for path in find(root, name)]

    def find_files(self, root: Path, suffix: str) -> list[Path]:
        """The files of this type, sorted, each from the first folder that has it."""
        folders = reversed(self.find_folders(root))
        files = {path.name: path for folder in folders for path in folder.glob(f"[!.]*{suffix}")}
        return [files[name] for name in sorted(files)]

    def has_clips(self, root: Path) -> bool:
        """Whether there is any audio, or any JAMS to render it from."""
        patterns = ("[!.]*.wav", "[!.]*.jams")
        return any(any(folder.glob(p)) for folder in self.find_folders(root) for p in patterns)


def _synthetic(split: str, name: str) -> SetPaths:
    return SetPaths(f"{split}/{name}/soundscapes.tsv", (f"{split}/{name}/soundscapes",))


WEAK = SetPaths("train/weak.tsv", ("train/weak",))
UNLABELLED = SetPaths("train/unlabel_in_domain.tsv", ("train/unlabel_in_domain",))
VALIDATION = SetPaths("validation/validation.tsv", ("validation/validation", "validation"))
PUBLIC_EVAL = SetPaths("eval/public.tsv", ("eval/public",))
STRONG_REAL = SetPaths("train/audioset_strong.tsv", ("train/strong_label_real",))


@dataclass(frozen=True)
class Synthetic:
    """One release of the synthetic soundscapes."""

    year: Year
    train: SetPaths
    validation: SetPaths


SYNTHETIC21, SYNTHETIC20 = (
    Synthetic(
        year,
        _synthetic("train", f"synthetic{year % 100}_train"),
        _synthetic("validation", f"synthetic{year % 100}_validation"),
    )
    for year in (2021, 2020)
)
# The challenge's set of 2020, which came without a validation set.
CHALLENGE20 = Synthetic(
    2020, _synthetic("train", "synthetic20"), _synthetic("validation", "synthetic20")
)
RELEASES = (SYNTHETIC21, SYNTHETIC20, CHALLENGE20)


def find(root: Path, name: str) -> list[Path]:
    """The places below `root` where `name`, such as `audio/train/weak`, exists."""
    return [path for base in BASES if (path := root.absolute() / base / name).exists()]


def find_soundbanks(root: Path, split: str) -> list[Path]:
    """The soundbanks of `split` below `root`, and then those beside it.

    The scripts of DCASE 2020 put the corpus in `dataset/` and its soundbank in `synthetic/`.
    """
    name = f"audio/{split}/soundbank"
    beside = [root.absolute() / ".." / base / name for base in ("synthetic", "soundbank")]
    return find(root, name) + [path for path in beside if path.exists()]


def choose_synthetic(root: Path, year: Year | None) -> Synthetic | None:
    """The release of `year`, or else the newest, among those with audio or JAMS on disk."""
    present = [release for release in RELEASES if release.train.has_clips(root)]
    present = present or [release for release in RELEASES if release.train.find_table(root)]
    chosen = min(present, key=lambda release: release.year != year, default=None)
    if chosen and year not in (None, chosen.year):
        logger.warning("%s has no synthetic set of %s: using that of %s.", root, year, chosen.year)
    return chosen


def class_of(label: str) -> str:
    """A soundbank label without its marks for a sound that has no onset or no offset."""
    return label.removesuffix("_nOff").removesuffix("_nOn")


def parse_stem(path: Path) -> Stem | None:
    """The role and class in a name such as `foreground2_Frying_nOff.wav`."""
    if not (match := _STEM_NAME.fullmatch(path.name)):
        return None
    role: StemRole = "background" if match[1] == "background" else "foreground"
    return Stem(role, class_of(match[2]), str(path))


def stems_folder(clip: Path) -> Path:
    return clip.with_name(f"{clip.stem}_events")


def list_stems(folder: Path) -> list[Stem]:
    return [stem for path in sorted(folder.glob("*.wav")) if (stem := parse_stem(path))]
