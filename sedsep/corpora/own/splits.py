"""Dealing windows into train, validation and test, with related audio on one side."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from sedsep.corpora.copies import originals
from sedsep.corpora.findings import Findings
from sedsep.soundscapes.sampling import seeded

SHARES = {"train": 0.7, "test": 0.15, "validation": 0.15}
LARGEST_HELD_OUT_SHARE = 0.26
"""How far a held-out split may grow for the sake of having every class."""
STRETCHES = 7


def join_copies(groups: pd.Series, paths: pd.Series, findings: Findings) -> pd.Series:
    """Give one name to the groups that hold the same audio."""
    first, parents = originals(paths), {group: group for group in groups}

    def root(group: str) -> str:
        while parents[group] != group:
            group = parents[group]
        return group

    owners: dict[str, str] = {}
    for group, path in dict.fromkeys(zip(groups, paths, strict=True)):
        parents[root(group)] = root(owners.setdefault(first[path], group))
        if first[path] != path:
            findings.warnings.append(
                f"{path} holds the same audio as {first[path]}. They are kept in one split."
            )
    return groups.map(root)


def stretches(windows: pd.DataFrame) -> pd.Series:
    """Smaller groups for when there are too few: equal stretches of each group's time."""
    ends = (windows["start"] + windows["duration"]).groupby(windows["group"]).transform("max")
    return windows["group"] + "@" + (STRETCHES * windows["start"] // ends).astype(str)


def deal(
    windows: pd.DataFrame, labels: pd.DataFrame, shares: Mapping[str, float], seed: int
) -> dict[str, str]:
    """The split of each `group` of `windows`. `labels` has `filename` and `event_label`.

    Every class, rarest first, gets a group in train, and then in each other split. The remaining
    groups are dealt class by class to the split that is furthest below its share of the time.
    """
    seconds = windows.groupby("group")["duration"].sum().to_dict()
    groups = sorted(seconds, key=lambda group: seeded(seed, group).random())
    counts: dict[str, Counter] = defaultdict(Counter)
    labelled = labels.merge(windows[["filename", "group"]], on="filename")
    for group, label in zip(labelled["group"], labelled["event_label"], strict=True):
        counts[label][group] += 1
    classes = sorted(counts, key=lambda label: (len(counts[label]), label))
    places = {group: place for place, group in enumerate(groups)}
    sides: dict[str, str] = {}
    held, total = dict.fromkeys(shares, 0.0), sum(seconds.values())

    def give(group: str, side: str) -> None:
        sides[group] = side
        held[side] += seconds[group]

    for index, side in enumerate(shares):
        for label in classes:
            free = sorted(counts[label].keys() - sides.keys(), key=places.__getitem__)
            if not free or any(sides.get(group) == side for group in counts[label]):
                continue
            group = max(free, key=counts[label].__getitem__) if side == "train" else free[0]
            starves_others = len(groups) - len(sides) < len(shares) - index
            is_full = (
                side != "train" and held[side] + seconds[group] > LARGEST_HELD_OUT_SHARE * total
            )
            if not held[side] or not (starves_others or is_full):
                give(group, side)
    ranks = {g: rank for rank, label in reversed(list(enumerate(classes))) for g in counts[label]}
    for group in sorted(groups, key=lambda group: ranks.get(group, np.inf)):
        if group not in sides:
            give(group, min(shares, key=lambda side: held[side] / shares[side]))
    return sides


def split(
    windows: pd.DataFrame, labels: pd.DataFrame, seed: int, by_site: bool, findings: Findings
) -> pd.Series:
    """The split of each window. Weak labels cannot score events, so they get no test split."""
    is_weak = (windows["kind"] == "weak").all()
    shares = {"train": 0.85, "validation": 0.15} if is_weak else SHARES
    if (count := windows["group"].nunique()) < len(shares):
        if by_site:
            findings.fatal.append(
                f"A split by site needs {len(shares)} sites with labels or stems, and there are "
                f"{count}. Give each site a folder, or set `split_by: recording`."
            )
        elif len(windows) > count:
            findings.warnings.append(
                f"There are too few recordings to hold any out, so each is cut into {STRETCHES} "
                "stretches of time, which are split instead. Expect lower scores on new recordings."
            )
        windows = windows.assign(group=stretches(windows))
    return windows["group"].map(deal(windows, labels, shares, seed))
