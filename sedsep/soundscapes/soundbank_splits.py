"""Dividing a soundbank's sounds into train, validation and eval."""

import logging
from pathlib import Path

import pandas as pd

from sedsep.soundscapes.sampling import seeded
from sedsep.splits.constraints import join_copies, open_splits, settle
from sedsep.splits.dealing import SHARES, deal_unsettled
from sedsep.splits.given import apply_splits_table, with_training_split
from sedsep.splits.record import SplitHistory, SplitRecord

logger = logging.getLogger(__name__)


def split_sounds(
    sounds: pd.DataFrame, root: Path, seed: int, table: Path | None, history: SplitHistory
) -> pd.DataFrame:
    """Decides the column `split`, which comes with the split that each file's folder names."""
    names = [Path(path).relative_to(root).as_posix() for path in sounds["path"]]
    has_folders = (sounds["split"] != "train").any()
    clips = sounds.assign(
        name=names,
        recording=names,
        group=names,
        sound=[(path,) for path in sounds["path"]],
        given=sounds["split"].replace("eval", "test") if has_folders else "",
        start=0.0,
        end=sounds["duration"],
        pool=sounds["role"] if table else "",
        is_mixture=False,
    )
    if table:
        clips = apply_splits_table(clips, table, clips["pool"], logger.warning)
    clips = join_copies(clips.assign(given=with_training_split(clips["given"])), logger.debug)
    clips = settle(clips, history, logger.warning, test_name="eval")
    for _, pool in clips.groupby("pool"):
        chosen = clips["unit"].map(_deal(clips.loc[pool.index], seed))
        clips["split"] = clips["split"].mask((clips["split"] == "") & chosen.notna(), chosen)
    history.decided = SplitRecord.of_clips(clips)
    used = clips[clips["used"]]
    return sounds.loc[used.index].assign(split=used["split"].replace("test", "eval"))


def _deal(clips: pd.DataFrame, seed: int) -> dict[str, str]:
    """The split of each unit that has none yet. Sounds are counted, whatever their length."""
    splits = open_splits(clips)
    clips = clips[clips["used"] & clips["split"].isin(["", *splits])]
    if (clips["split"] == "").all() and (clips["group"] == clips["take"]).all():
        return _draw_from_each_class(clips, splits, seed)
    clips = clips.assign(filename=clips["name"], duration=1.0)
    labels = clips[["filename"]].assign(event_label=clips["role"] + "/" + clips["label"])
    return deal_unsettled(clips, labels, splits, seed)


def _draw_from_each_class(clips: pd.DataFrame, splits: list[str], seed: int) -> dict[str, str]:
    """The first split of single sounds: each class gives its share to each held-out split."""
    held_out = [split for split in ("test", "validation") if split in splits]
    chosen = dict.fromkeys(clips["unit"], "train")
    # Copies follow the first of them, even into another class.
    for key, units in clips.drop_duplicates("unit").groupby(["role", "label"])["unit"]:
        spare = seeded(seed, *key).permutation(units.to_numpy()).tolist()[1:]
        count = max(1, round(SHARES["test"] * len(units)))
        for index, split in enumerate(held_out):
            chosen |= dict.fromkeys(spare[index * count : (index + 1) * count], split)
    return chosen
