"""Separation sets whose clips are the sum of a soundscape and a dry mixture.

Only tables are written, and no gain is changed.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sedsep.corpora.clips import Stem, make_table
from sedsep.corpora.datadir import COLUMNS, DataSet, SetInfo, Use
from sedsep.errors import UserError

PAIRED_USES: dict[str, tuple[Use, ...]] = {
    "train": ("train",),
    "validation": ("validation", "test"),
}


def pair_splits(sets: Sequence[DataSet], seed: int) -> list[DataSet]:
    """`paired_train` and `paired_validation`, from the sets whose names end in those words."""
    paired = []
    for split, uses in PAIRED_USES.items():
        of_split = [each for each in sets if each.name.endswith(f"_{split}")]
        scenes = [
            each for each in of_split if each.info.kind == "strong" and each.stems is not None
        ]
        mixtures = [each for each in of_split if each.info.family == "dry"]
        if not scenes or not mixtures:
            raise UserError(
                "a separator with `data: paired` needs dry mixtures and soundscapes with stems, "
                f"in sets named *_{split}. Of DESED, only `desed_synthetic: 2020` has stems."
            )
        clips = len(mixtures[0].clips)
        paired.append(pair_sets(scenes[0], mixtures[0], f"paired_{split}", uses, clips, seed))
    return paired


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
    """The duration and stems of `count` clips, skipping those without stems."""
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
