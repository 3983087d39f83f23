"""Mixtures of a DESED soundscape and a dry FUSS mixture, without gain changes, as tables."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from sedsep.corpora import desed_layout, fuss
from sedsep.corpora.clips import Stem, make_table, read_fields, separation_set
from sedsep.corpora.datadir import COLUMNS, DataSet, SetInfo, Use
from sedsep.errors import UserError

LIST_NAME = "FUSS_DESED_2_{}_mixture_bg_fg_list.txt"
LIST_USES: dict[str, tuple[Use, ...]] = {
    "train": ("train",),
    "validation": ("validation", "test"),
    "eval": ("test",),
}


def pair_sets(
    soundscapes: DataSet, mixtures: DataSet, name: str, uses: Sequence[Use], clips: int, seed: int
) -> DataSet:
    """`clips` sums of a soundscape and a mixture. Each pool is reshuffled when it runs out."""
    generator = np.random.default_rng(seed)
    firsts, seconds = (_draw(pool, clips, generator) for pool in (soundscapes, mixtures))
    rows, stems = [], []
    for index, (soundscape, mixture) in enumerate(zip(firsts, seconds, strict=True)):
        filename = f"{index:06d}.wav"
        rows.append((filename, "", 0.0, max(soundscape[0], mixture[0])))
        stems += [(filename, *stem) for stem in soundscape[1]]
        stems += [(filename, "other", "", stem.path) for stem in mixture[1]]
    info = SetInfo(kind="separation", uses=tuple(uses), family="paired")
    return DataSet(name, info, make_table("clips", rows), stems=make_table("stems", stems))


def _draw(
    pool: DataSet, count: int, generator: np.random.Generator
) -> list[tuple[float, list[Stem]]]:
    """The duration and stems of `count` clips, passing over those without stems."""
    stems = defaultdict(list)
    if pool.stems is not None:
        for filename, *stem in pool.stems[list(COLUMNS["stems"])].itertuples(index=False):
            stems[filename].append(Stem(*stem))
    durations = zip(pool.clips.filename, pool.clips.duration, strict=True)
    clips = [(duration, stems[filename]) for filename, duration in durations if filename in stems]
    if not clips:
        raise UserError(
            f"No clip of {pool.name} has stems, so there is nothing to pair. DESED's 2021 "
            "soundscapes come without them: use the synthetic set of 2020, which stage 2 renders."
        )
    rounds = [generator.permutation(len(clips)) for _ in range(math.ceil(count / len(clips)))]
    return [clips[index] for order in rounds for index in order][:count]


def read_lists(folder: Path, desed_root: Path, fuss_root: Path) -> list[DataSet]:
    """`paired_<train|validation|eval>`, for each of the authors' lists in `folder`.

    A list holds the paths of the machine that made it; they are looked up below the roots.
    """
    sets = [
        separation_set(
            f"paired_{split}",
            SetInfo(kind="separation", uses=uses, family="paired"),
            _read_list(path, desed_root, fuss.example_list(fuss_root, "dry", split)),
        )
        for split, uses in LIST_USES.items()
        if (path := folder / LIST_NAME.format(split)).exists()
    ]
    if not sets:
        raise UserError(f"{folder}: holds no {LIST_NAME.format('<train|validation|eval>')}.")
    return sets


def _read_list(path: Path, desed_root: Path, example_list: Path) -> dict[str, list[Stem]]:
    examples = fuss.read_examples(example_list)
    moved: dict[PurePosixPath, Path] = {}

    def expand(field: str) -> list[Stem]:
        slot, _, written = field.partition(":")
        file = PurePosixPath(written)
        if slot == "FUSS_mixture":
            if file.name not in examples:
                raise ValueError(f"{file.name} is not in {example_list}")
            return examples[file.name]
        if slot not in ("BG_DSD", "FG_DSD"):
            raise ValueError(f"'{field}' starts with none of BG_DSD:, FG_DSD:, FUSS_mixture:")
        if (soundscapes := file.parent.parent) not in moved:
            moved[soundscapes] = _relocate(soundscapes, desed_root)
        # The name decides, since the lists file every background but SINS under FG_DSD.
        if stem := desed_layout.parse_stem(moved[soundscapes].joinpath(*file.parts[-2:])):
            return [stem]
        raise ValueError(f"'{file.name}' is not named like foreground0_Dog.wav")

    mixtures: dict[str, list[Stem]] = {}
    for line, (index, *fields) in read_fields(path):
        try:
            if not fields or f"{index}.wav" in mixtures:
                raise ValueError("expected a new index, then class:path fields, separated by tabs")
            mixtures[f"{index}.wav"] = [stem for field in fields for stem in expand(field)]
        except ValueError as error:
            raise UserError(f"{path}:{line}: {error}.") from None
    return mixtures


def _relocate(folder: PurePosixPath, desed_root: Path) -> Path:
    """`/anywhere/audio/train/...` below this machine's root or, failing that, as written."""
    _, audio, below = f"/{folder}".rpartition("/audio/")
    found = desed_layout.find(desed_root, f"audio/{below}") if audio else []
    return found[0] if found else Path(folder).absolute()
