"""Dealing groups of clips into splits, so that each split has its share and every class."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from sedsep.soundscapes.sampling import seeded

SHARES = {"train": 0.7, "test": 0.15, "validation": 0.15}
LARGEST_HELD_OUT_SHARE = 0.26
"""A held-out split may grow to this share in order to have every class."""


def deal_unsettled(
    clips: pd.DataFrame, labels: pd.DataFrame, splits: list[str], seed: int
) -> dict[str, str]:
    """Deals the units of `clips` that have no `split` yet into `splits`, around those that do."""
    shares = {split: share for split, share in SHARES.items() if split in splits}
    shares["train"] += sum(share for split, share in SHARES.items() if split not in splits)
    clips = clips[clips["split"].isin(["", *splits])]
    settled = clips[clips["split"] != ""]
    fixed = dict(zip(settled["unit"], settled["split"], strict=True))
    return deal(clips.assign(group=clips["unit"]), labels, shares, seed, fixed)


def deal(
    clips: pd.DataFrame,
    labels: pd.DataFrame,
    shares: Mapping[str, float],
    seed: int,
    fixed: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """The split of each group. The groups in `fixed` have theirs already.

    `clips` has `filename`, `group` and `duration`, and `labels` has `filename` and `event_label`.
    Every class, rarest first, gets a group in train, and then one in each other split. The other
    groups go, class by class, to the split that is furthest below its share of the time.
    """
    seconds = clips.groupby("group")["duration"].sum().to_dict()
    groups = sorted(seconds, key=lambda group: seeded(seed, group).random())
    counts: dict[str, Counter] = defaultdict(Counter)
    labelled = labels.merge(clips[["filename", "group"]], on="filename")
    for group, label in zip(labelled["group"], labelled["event_label"], strict=True):
        counts[label][group] += 1
    classes = sorted(counts, key=lambda label: (len(counts[label]), label))
    places = {group: place for place, group in enumerate(groups)}
    splits: dict[str, str] = {}
    held, total = dict.fromkeys(shares, 0.0), sum(seconds.values())

    def give(group: str, split: str) -> None:
        splits[group] = split
        held[split] += seconds[group]

    def filling(group: str, split: str) -> float:
        # Late additions are few, so their own length has to count: nothing evens it out later.
        return (held[split] + (seconds[group] / 2 if fixed else 0)) / shares[split]

    for group, split in (fixed or {}).items():
        give(group, split)
    for index, split in enumerate(shares):
        for label in classes:
            free = sorted(counts[label].keys() - splits.keys(), key=places.__getitem__)
            if not free or any(splits.get(group) == split for group in counts[label]):
                continue
            group = max(free, key=counts[label].__getitem__) if split == "train" else free[0]
            starves_others = not fixed and len(groups) - len(splits) < len(shares) - index
            is_full = (
                split != "train" and held[split] + seconds[group] > LARGEST_HELD_OUT_SHARE * total
            )
            if not held[split] or not (starves_others or is_full):
                give(group, split)
    ranks = {g: rank for rank, label in reversed(list(enumerate(classes))) for g in counts[label]}
    for group in sorted(groups, key=lambda group: ranks.get(group, np.inf)):
        if group not in splits:
            empty = [split for split in shares if not held[split]]
            give(group, min(empty or shares, key=lambda split: filling(group, split)))
    return splits
