"""What is settled before any audio is dealt: copies, users' own splits, and earlier splits.

The functions work on a table of clips, with these columns:

    name         the file or mixture that the clip is cut from
    path, sound  the file, if it is one, and the `Sound`
    start, end   the clip's place in it, in seconds
    group        audio that must stay in one split
    given        the split that a table or a folder asks for, or nothing
    pool         audio whose splits are given, or not, together: the recordings, say, or the stems
    is_mixture   whether it is a sum of stems, which goes where a recording of it has gone
"""

from collections.abc import Iterable

import pandas as pd

from sedsep.errors import listed
from sedsep.splits import SPLITS
from sedsep.splits.copies import Clusters, find_originals
from sedsep.splits.fingerprints import Sound, fingerprint_all
from sedsep.splits.given import Warn
from sedsep.splits.record import RANKS, SplitHistory


def join_copies(
    clips: pd.DataFrame,
    warn: Warn,
    related_sounds: Iterable[tuple[str, Sound]] = (),
    related_names: Iterable[tuple[str, str]] = (),
) -> pd.DataFrame:
    """Adds `fingerprint`, and `take`, which copies share. Groups that share a take become one.

    `related_sounds` are further sounds that belong to a name, such as a mixture's single stems.
    `related_names` are pairs that are known to be the same take.
    """
    files = clips.drop_duplicates("name").set_index("name")
    sounds = [*files["sound"][~files["is_mixture"]].items(), *related_sounds]
    sounds += files["sound"][files["is_mixture"]].items()
    originals = find_originals(sound for _, sound in sounds)
    is_mixture, pairs = files["is_mixture"].to_dict(), []
    owners: dict[Sound, str] = {}
    for name, sound in sounds:
        original = originals[sound]
        pairs.append((name, owner := owners.setdefault(original, name)))
        is_news = name != owner and is_mixture[name] == is_mixture[owner]
        if is_news and sound != original and len(sound) == len(original) == 1:
            warn(f"{sound[0]} holds the same audio as {original[0]}. They are kept in one split.")
    takes, groups, group_of = Clusters[str](), Clusters[str](), files["group"].to_dict()
    for name, group in dict.fromkeys(zip(clips["name"], clips["group"], strict=True)):
        groups.join(group, group_of[name])
    for name, other in [*pairs, *related_names]:
        takes.join(name, other)
        groups.join(group_of[name], group_of[other])
    fingerprints = dict(zip(files.index, fingerprint_all(files["sound"]), strict=True))
    return clips.assign(
        fingerprint=clips["name"].map(fingerprints),
        take=clips["name"].map(takes.root),
        group=clips["group"].map(groups.root),
    )


def open_splits(clips: pd.DataFrame) -> list[str]:
    """The splits to deal a pool's clips into: train, and those that the user has not given."""
    return [split for split in SPLITS if split == "train" or not (clips["given"] == split).any()]


def settle(
    clips: pd.DataFrame, history: SplitHistory, warn: Warn, test_name: str = "test"
) -> pd.DataFrame:
    """Adds `split`, which is empty where a clip is still to be dealt, `unit` and `used`.

    A unit is what is dealt as a whole: the group, unless that has been split in time. A split
    that the user gives comes first, then the recipe's earlier one, then the start model's. A clip
    that would leak is never moved to another split: it stays where it is, and is not `used`.
    """
    # Splits are ranks here, 0 for train to 2 for test, and NaN where there is none.
    given = clips["given"].map(RANKS).astype(float)
    earlier, learnt = (
        record.splits_of(clips).map(RANKS).astype(float)
        for record in (history.earlier, history.start_model)
    )
    is_cut = earlier.fillna(learnt).groupby(clips["name"]).transform("nunique") > 1
    is_cut = is_cut.groupby(clips["group"]).transform("any")
    moment = "@" + clips["start"].astype(str)
    unit, take = (clips[key].mask(is_cut, clips[key] + moment) for key in ("group", "take"))

    # A split that the user has not given is taken from the audio that is given for training.
    open_ranks = {
        (pool, RANKS[split]) for pool, rows in clips.groupby("pool") for split in open_splits(rows)
    }

    def is_open(ranks: pd.Series | int) -> pd.Series:
        pairs = pd.MultiIndex.from_frame(clips[["pool"]].assign(rank=ranks))
        return pd.Series(pairs.isin(open_ranks), clips.index)

    latest_given = given.groupby(unit).transform("max")
    is_given = (given > 0) | (given.notna() & ~is_open(1) & ~is_open(2))
    is_given = is_given.groupby(unit).transform("any")
    is_recorded = (earlier.notna() & ~clips["is_mixture"]).groupby(unit).transform("any")
    kept = earlier.mask(clips["is_mixture"] & is_recorded)
    kept = kept.where(is_open(kept) | latest_given.isna())
    of_unit = latest_given.where(is_given, kept.groupby(unit).transform("min"))
    as_for_model = learnt.mask(learnt.notna() & ~is_open(learnt), 0)
    of_unit = of_unit.fillna(as_for_model.groupby(unit).transform("min"))
    split = given.where(is_given).fillna(kept.mask(is_given)).fillna(of_unit)

    has_copy = clips["name"].groupby(take).transform("nunique") > 1
    of_copy = split.groupby(take).transform("max")
    is_copy_of_held_out = is_given & has_copy & (split < of_copy)
    is_parted = split.notna() & (split != of_unit) & given.where(is_given).isna()
    is_learnt = split > learnt.groupby(take).transform("min")
    is_crossing = is_given & (split < of_unit) & ~is_copy_of_held_out
    for row in clips[is_copy_of_held_out].drop_duplicates("name").itertuples():
        held_out = SPLITS[int(of_copy[row.Index])].replace("test", test_name)
        warn(f"{row.path or row.name}: has a copy in the {held_out} split. Left out.")
    for is_concerned, message in [
        (is_parted, "Left out, since audio of the same take or group is in another split: {}."),
        (is_learnt, "Not scored, since the model to start from has learnt from them: {}."),
        (is_crossing, "Their group has audio in a later split too, as you have given it: {}."),
        (
            earlier.notna() & split.notna() & (split != earlier),
            "Now in another split than before, so do not score older models on them: {}.",
        ),
    ]:
        if is_concerned.any():
            warn(message.format(listed(clips["name"][is_concerned])))
    return clips.assign(
        unit=unit,
        split=split.map(dict(enumerate(SPLITS))).fillna("").astype(str),
        used=~(is_copy_of_held_out | is_parted | is_learnt),
    )
