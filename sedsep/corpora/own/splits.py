"""One split into train, validation and test for all the windows of recordings and stems."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import listed
from sedsep.splits.constraints import open_splits, settle
from sedsep.splits.dealing import SHARES, deal_unsettled
from sedsep.splits.record import SplitHistory, SplitRecord

STRETCHES = 7
"""When there are too few recordings to hold any out, each is cut into this many stretches."""
HAS_STEMS = "\0stems"
"""Recordings that also have stems are dealt like a class, so that each split gets some."""


@dataclass(frozen=True)
class Splitter:
    seed: int
    history: SplitHistory
    report: ValidationReport
    grouping: str | None = None
    """What a group is called, such as "site", if it is more than one recording."""
    has_gaps: bool = False
    """Whether recordings may be labelled only in parts."""

    def split(
        self, windows: pd.DataFrame, events: pd.DataFrame, tags: pd.DataFrame
    ) -> pd.DataFrame:
        """Adds `split` and `used` to `windows`, which have been through `join_copies`.

        The recordings with the best labels are dealt first, and then the mixtures of stems. Other
        audio is trained on, unless its group is held out.
        """
        windows = settle(windows, self.history, self.report.warnings.append)
        is_strong, is_weak = windows["kind"] == "strong", windows["kind"] == "weak"
        has_times = len(events) > 0 and (is_strong.sum() >= len(SHARES) or not is_weak.any())
        is_scored, labels = (is_strong, events) if has_times else (is_weak, tags)
        is_mixture = windows["is_mixture"]

        with_stems = windows[is_scored & windows["group"].isin(windows["group"][is_mixture])]
        labels = pd.concat([labels, with_stems[["filename"]].assign(event_label=HAS_STEMS)])
        # Weak labels cannot score events, so they get no test split.
        splits = [s for s in open_splits(windows[~is_mixture]) if has_times or s != "test"]
        windows = self._deal(windows, is_scored, labels, splits)
        windows = self._deal(windows, is_mixture, labels.iloc[:0], open_splits(windows[is_mixture]))
        windows["split"] = windows["split"].replace("", "train")

        is_held_out = windows["used"] & (windows["split"] != "train")
        is_in_set = is_mixture | (is_scored & (is_strong | (windows["split"] != "test")))
        is_beside = windows["group"].isin(windows["group"][is_held_out]) & (windows["given"] == "")
        is_idle = windows["used"] & ~is_in_set & (is_held_out | is_beside)
        if is_idle.any():
            self.report.warnings.append(
                "Not trained on, since they or their group are held out: "
                f"{listed(windows['recording'][is_idle])}."
            )
        windows["used"] &= ~is_idle
        if (
            is_scored.any()
            and not (windows["used"] & is_strong & (windows["split"] == "test")).any()
        ):
            self._explain_missing_test_set()
        self.history.decided = SplitRecord.of_clips(windows)
        return windows

    def _deal(
        self, windows: pd.DataFrame, is_dealt: pd.Series, labels: pd.DataFrame, splits: list[str]
    ) -> pd.DataFrame:
        """Deals the windows `is_dealt`. Other windows of their units go with them."""
        is_dealt = is_dealt & windows["used"] & windows["split"].isin(["", *splits])
        is_free = windows["split"] == ""
        if not (is_dealt & is_free).any():
            return windows
        dealt = windows[is_dealt]
        if (count := dealt["group"].nunique()) < len(splits):
            self._explain_too_few_groups(count, len(splits), len(dealt))
            stretch = self._stretches(windows, dealt)
            is_cut = is_free & stretch.notna()
            windows = windows.assign(
                unit=windows["unit"].mask(is_cut, windows["group"] + "@" + stretch.astype(str))
            )
        chosen = windows["unit"].map(deal_unsettled(windows[is_dealt], labels, splits, self.seed))
        return windows.assign(split=windows["split"].mask(is_free & chosen.notna(), chosen))

    def _stretches(self, windows: pd.DataFrame, dealt: pd.DataFrame) -> pd.Series:
        """For each window of a dealt group, the number of its stretch of time."""
        if not self.has_gaps:
            ends = windows["group"].map(dealt.groupby("group")["end"].max())
            return STRETCHES * windows["start"] // ends
        # The labelled parts may all lie in one seventh, so it is they that are divided.
        numbers = pd.Series(np.nan, windows.index)
        for group, starts in dealt.groupby("group")["start"]:
            own = windows["start"][windows["group"] == group]
            places = (np.searchsorted(np.sort(starts), own, "right") - 1).clip(0)
            numbers[own.index] = STRETCHES * places // len(starts)
        return numbers

    def _explain_too_few_groups(self, count: int, needed: int, windows: int) -> None:
        if self.grouping:
            self.report.fatal.append(
                f"A split by {self.grouping} needs {needed} {self.grouping}s with labels or stems, "
                f"and there are {count}. Add more, or split by recording."
            )
        elif windows > count:
            self.report.warnings.append(
                f"There are too few recordings to hold any out, so each is cut into {STRETCHES} "
                "stretches of time, which are split instead. Expect lower scores on new recordings."
            )

    def _explain_missing_test_set(self) -> None:
        remedy = (
            " Recordings keep the split that they have had: add new ones, or set another `seed` in "
            "conf/recipe.yaml to split all of them anew."
        )
        self.report.warnings.append(
            "There is no test set, so nothing is scored. That takes events with times in three "
            "recordings, or in a long one." + (remedy if self.history.earlier else "")
        )
