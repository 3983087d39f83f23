"""DESED's isolated training sounds, for dynamic mixing."""

import logging
from pathlib import Path

import pandas as pd

from sedsep.corpora.desed import layout
from sedsep.corpora.desed.jams import sounds_in
from sedsep.soundscapes.soundbank import list_sounds
from sedsep.soundscapes.trimming import trim_silence

logger = logging.getLogger(__name__)


def training_sounds(root: Path, synthetic: layout.Year | None) -> pd.DataFrame | None:
    """A table like `scan_soundbank`'s, without the sounds of the synthetic validation set.

    It is `None` if the soundbank is not on disk, or cannot be used.
    """
    banks = layout.find_soundbanks(root, "train")
    if not (bank := next((each for each in banks if (each / "foreground").is_dir()), None)):
        return None
    release = layout.choose_synthetic(root, synthetic)
    held_out: set[Path] = set()
    # Until DESED's tools split it, the training soundbank holds the validation sounds too.
    is_split = bool(layout.find_soundbanks(root, "validation"))
    if not is_split and release and release.validation != release.train:
        held_out = sounds_in(release.validation.find_files(root, ".jams"))
        if not held_out and release.validation.has_clips(root):
            logger.warning(
                "%s is not used: it may hold the synthetic validation set's sounds, and no JAMS "
                "files name them. Split it with DESED's tools, into train and validation.",
                bank,
            )
            return None
    sounds = list_sounds(bank)
    inside = [Path(path).relative_to(bank.resolve()) for path in sounds["path"]]
    sounds = sounds.loc[[path not in held_out for path in inside]].reset_index(drop=True)
    is_other = (sounds["role"] == "foreground") & ~sounds["label"].isin(layout.CLASSES)
    sounds.loc[is_other, "role"] = "interference"
    if absent := sorted({"foreground", "background"} - set(sounds["role"])):
        logger.warning("%s is not used: it has no %s sounds for training.", bank, absent[0])
        return None
    return trim_silence(sounds)
