"""From users' recordings and stems to checked sets of clips."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sedsep.corpora.check import check_spelling, check_splits, check_times, class_names
from sedsep.corpora.clips import make_table
from sedsep.corpora.datadir import COLUMNS, DataSet, SetInfo, Use
from sedsep.corpora.findings import Findings, listed
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.recordings import Recordings, read_recordings
from sedsep.corpora.own.splits import SHARES, join_copies, split
from sedsep.corpora.own.stems import read_stems
from sedsep.corpora.own.windows import cut_windows

USES: dict[str, tuple[Use, ...]] = {
    "train": ("train",),
    "validation": ("validation", "tuning"),
    "test": ("test",),
}
PREFIXES = {"strong": "", "weak": "weak_", "unlabelled": "unlabelled_", "separation": "dry_"}
WEAK_OVERHANG = 1.02
"""A weakly labelled recording may be this many clips long, and is cut to one."""


@dataclass
class OwnCorpus:
    """Whatever is wrong goes to `findings`, so that one fault does not hide the next."""

    config: RecordingsConfig
    findings: Findings

    @cached_property
    def recordings(self) -> Recordings | None:
        audio = self.config.audio
        return read_recordings(audio, self.config.labels, self.findings) if audio else None

    @cached_property
    def stems(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        return read_stems(self.config.stems, self.findings) if self.config.stems else None

    def sets(self, clip_seconds: float, frame_seconds: float, seed: int) -> list[DataSet]:
        sets = []
        if self.recordings and len(self.recordings.table):
            sets += self._detection_sets(self.recordings, clip_seconds, frame_seconds, seed)
        if self.recordings and not class_names(sets):
            self.findings.fatal.append(f"{self.config.audio}: no usable recording has a label.")
        if self.stems and len(self.stems[0]):
            sets += self._separation_sets(*self.stems, clip_seconds, seed)
        check_splits(sets, self.findings)
        return sets

    def _detection_sets(
        self, recordings: Recordings, clip_seconds: float, frame_seconds: float, seed: int
    ) -> list[DataSet]:
        table, events, tags = recordings.table, recordings.events, recordings.tags
        durations = dict(zip(table["recording"], table["duration"], strict=True))
        check_times(events, durations, frame_seconds, self.findings)
        check_spelling([*events["event_label"], *tags["event_label"]], self.findings)
        table = self._with_weak_labels_in_one_clip(table, tags, clip_seconds)
        groups = table["site" if self._by_site else "path"].map(self._portable_names(table))
        table = table.assign(group=join_copies(groups, table["path"], self.findings))
        windows, events = cut_windows(table, events, clip_seconds, frame_seconds)
        windows = windows.assign(split=self._split_detection(windows, events, tags, seed))
        return _data_sets(windows, {"strong": ("events", events), "weak": ("tags", tags)})

    def _portable_names(self, table: pd.DataFrame) -> dict[str, str]:
        """Groups go by their first recording, so that moving the audio leaves the splits alone."""
        column = "site" if self._by_site else "path"
        return table.groupby(column)["recording"].min().to_dict()

    def _with_weak_labels_in_one_clip(
        self, table: pd.DataFrame, tags: pd.DataFrame, clip_seconds: float
    ) -> pd.DataFrame:
        is_tagged = table["recording"].isin(tags["filename"])
        is_long = is_tagged & (table["duration"] > WEAK_OVERHANG * clip_seconds)
        if is_long.any():
            self.findings.repaired.append(
                f"Used as unlabelled: {listed(table['recording'][is_long])}. A weak label does not "
                f"say which {clip_seconds:g} s of a recording hold the sound. Give times, or raise "
                f"clip_seconds to {table['duration'][is_long].max():g}."
            )
        is_cut = is_tagged & ~is_long & (table["duration"] > clip_seconds)
        return table.assign(
            kind=table["kind"].mask(is_long, "unlabelled"),
            duration=table["duration"].mask(is_cut, clip_seconds),
        )

    def _split_detection(
        self, windows: pd.DataFrame, events: pd.DataFrame, tags: pd.DataFrame, seed: int
    ) -> pd.Series:
        """The best labels are split. Other audio trains, unless its group is held out."""
        strong, weak = (windows[windows["kind"] == kind] for kind in ("strong", "weak"))
        has_times = len(events) and (len(strong) >= len(SHARES) or weak.empty)
        dealt, labels = (strong, events) if has_times else (weak, tags)
        if dealt.empty:
            return pd.Series("train", windows.index)
        sides = split(dealt, labels, seed, self._by_site, self.findings)
        if "test" not in set(sides):
            self.findings.warnings.append(
                "There is no test set, so nothing is scored: that takes events with times in three "
                "recordings, or in a long one."
            )
        is_barred = windows["group"].isin(dealt["group"][sides != "train"])
        if idle := list(windows["recording"][is_barred & ~windows.index.isin(dealt.index)]):
            self.findings.warnings.append(
                f"Not trained on, since their site or file is held out: {listed(idle)}."
            )
        return sides.reindex(windows.index).fillna(is_barred.map({False: "train", True: "none"}))

    def _separation_sets(
        self, table: pd.DataFrame, stems: pd.DataFrame, clip_seconds: float, seed: int
    ) -> list[DataSet]:
        named = stems.merge(table[["recording", "site"]], on="recording")
        groups = join_copies(
            named["site" if self._by_site else "recording"], named["path"], self.findings
        )
        table = table.assign(
            group=table["recording"].map(groups.groupby(named["recording"]).first())
        )
        windows, no_events = cut_windows(table, make_table("events", []), clip_seconds, 0)
        windows = windows.assign(
            split=split(windows, no_events, seed, self._by_site, self.findings)
        )
        stems = windows[["filename", "recording"]].merge(stems, on="recording")
        return _data_sets(windows, {"separation": ("stems", stems)})

    @property
    def _by_site(self) -> bool:
        return self.config.split_by == "site"


def _data_sets(windows: pd.DataFrame, tables: dict[str, tuple[str, pd.DataFrame]]) -> list[DataSet]:
    """A set for each kind and split. `tables` has the name and the rows of each kind's labels."""
    sets = []
    for kind, prefix in PREFIXES.items():
        for side, uses in USES.items():
            clips = windows[(windows["kind"] == kind) & (windows["split"] == side)]
            if clips.empty:
                continue
            parts = {"clips": clips[list(COLUMNS["clips"])]}
            if kind in tables:
                name, rows = tables[kind]
                parts[name] = rows.loc[
                    rows["filename"].isin(clips["filename"]), list(COLUMNS[name])
                ]
            family = "dry" if kind == "separation" else None
            info = SetInfo.model_validate({"kind": kind, "uses": uses, "family": family})
            parts = {name: rows.reset_index(drop=True) for name, rows in parts.items()}
            sets.append(DataSet(prefix + side, info, **parts))
    return sets
