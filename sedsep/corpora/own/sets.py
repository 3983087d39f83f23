"""From users' recordings and stems to checked sets of clips."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from sedsep.audio.recording import AudioFile
from sedsep.corpora.check import check_splits, check_times, class_names, spelling_problems
from sedsep.corpora.clips import make_table
from sedsep.corpora.datadir import COLUMNS, DataSet, SetInfo, Use
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.corrections import place_verdicts, with_missed_events
from sedsep.corpora.own.grouping import group_sources
from sedsep.corpora.own.recordings import Recordings, read_recordings
from sedsep.corpora.own.splits import Splitter
from sedsep.corpora.own.stems import Mixtures, read_stems
from sedsep.corpora.own.stretches import Stretches, cut_at_stretches, read_stretches
from sedsep.corpora.own.windows import cut_windows
from sedsep.corpora.validation_report import ValidationReport
from sedsep.corpora.whole import with_recordings
from sedsep.errors import listed
from sedsep.splits.given import apply_splits_table
from sedsep.splits.record import SplitHistory

USES: dict[str, tuple[Use, ...]] = {
    "train": ("train",),
    "validation": ("validation", "tuning"),
    "test": ("test",),
}
PREFIXES = {
    "strong": "",
    "weak": "weak_",
    "reviewed": "reviewed_",
    "unlabelled": "unlabelled_",
    "separation": "dry_",
}
WEAK_OVERHANG = 1.02
"""A weakly labelled recording of up to this many times a clip's length is cut to one clip."""


@dataclass
class OwnCorpus:
    """Problems are added to `report` and not raised, so that all are reported together."""

    config: RecordingsConfig
    report: ValidationReport
    history: SplitHistory = field(default_factory=SplitHistory)

    @cached_property
    def recordings(self) -> Recordings | None:
        audio = self.config.audio
        labels, options = self.config.labels, self.config.label_options
        recordings = read_recordings(audio, labels, options, self.report) if audio else None
        if recordings and self.config.channel:
            for path in recordings.table["path"].unique():
                AudioFile.open(Path(path), kept=self.config.channel)  # Raises if it has too few.
        return recordings

    @cached_property
    def stems(self) -> Mixtures | None:
        return read_stems(self.config.stems, self.report) if self.config.stems else None

    @cached_property
    def stretches(self) -> Stretches:
        if not (self.config.labelled and self.recordings):
            return {}
        return read_stretches(self.config.labelled, self.recordings.durations)

    def sources(self) -> pd.DataFrame:
        """The usable recordings and mixtures, whole, each with its group. There must be some."""
        table = self.recordings.table if self.recordings else None
        return group_sources(table, self.stems, self.config, self.report)

    def sets(self, clip_seconds: float, frame_seconds: float, seed: int) -> list[DataSet]:
        """Cuts the audio into clips, and makes a set for each kind of label and each split."""
        has_audio = any(len(each.table) for each in (self.recordings, self.stems) if each)
        sets = self._split(clip_seconds, frame_seconds, seed) if has_audio else []
        if self.recordings and not class_names(sets):
            self.report.fatal.append(f"{self.config.audio}: no usable recording has a label.")
        check_splits(sets, self.report)
        return sets

    def check_tables(self) -> None:
        """Raises an error now if stage 1 could not use the table of splits, or of stretches."""
        _ = self.stretches
        if self.config.splits:
            parts = [each.table for each in (self.recordings, self.stems) if each]
            audio = pd.concat(parts, ignore_index=True).assign(given="", group="")
            apply_splits_table(
                audio, self.config.splits, audio["kind"], self.report.warnings.append
            )

    def _split(self, clip_seconds: float, frame_seconds: float, seed: int) -> list[DataSet]:
        sources, events, tags = self.sources(), make_table("events", []), make_table("tags", [])
        if self.recordings:
            events, tags = self.recordings.events, self.recordings.tags
            check_times(events, self.recordings.durations, frame_seconds, self.report)
            self.report.fatal += spelling_problems([*events["event_label"], *tags["event_label"]])
        sources, events = cut_at_stretches(
            sources, events, self.stretches, clip_seconds, self.report
        )
        sources = self._fit_weak_labels_to_clips(sources, tags, clip_seconds)
        windows, pieces = _cut(sources, events, clip_seconds, frame_seconds)
        grouping, has_gaps = self._grouping(sources), bool(self.stretches)
        splitter = Splitter(seed, self.history, self.report, grouping, has_gaps)
        windows = splitter.split(windows, pieces, tags)
        labels = {"strong": ("events", pieces), "weak": ("tags", tags)}
        if self.stems:
            of_stems = windows.loc[windows["is_mixture"], ["filename", "recording"]]
            labels["separation"] = "stems", of_stems.merge(self.stems.stems, on="recording")
        if self.recordings and len(self.recordings.verdicts):
            classes = {*events["event_label"], *tags["event_label"]}
            verdicts = self._verdicts(self.recordings, windows, classes)
            labels["reviewed"] = "verdicts", verdicts
            labels["strong"] = "events", with_missed_events(pieces, verdicts, windows)
            # The windows stay in their own sets too, whose stored features then still serve.
            is_reviewed = windows["filename"].isin(verdicts["filename"]) & ~windows["is_mixture"]
            windows = pd.concat([windows, windows[is_reviewed].assign(kind="reviewed")])
        return _data_sets(windows[windows["used"]], labels, events)

    def _verdicts(
        self, recordings: Recordings, windows: pd.DataFrame, classes: set[str]
    ) -> pd.DataFrame:
        verdicts = recordings.verdicts
        check_times(verdicts, recordings.durations, 0, self.report)
        self.report.fatal += spelling_problems([*classes, *verdicts["event_label"]])
        if not classes:
            self.report.warnings.append(
                "The only labels are reviews, which do not say what a quiet stretch is. Expect "
                "many false alarms, until some recordings or stretches are labelled in full."
            )
        return place_verdicts(verdicts, recordings.table, windows, classes, self.report)

    def _fit_weak_labels_to_clips(
        self, table: pd.DataFrame, tags: pd.DataFrame, clip_seconds: float
    ) -> pd.DataFrame:
        is_tagged = table["recording"].isin(tags["filename"]) & (table["kind"] == "weak")
        is_long = is_tagged & (table["duration"] > WEAK_OVERHANG * clip_seconds)
        if is_long.any():
            self.report.repaired.append(
                f"Used as unlabelled: {listed(table['recording'][is_long])}. A weak label does not "
                f"say which {clip_seconds:g} s of a recording hold the sound. Give times, or raise "
                f"clip_seconds to {table['duration'][is_long].max():g}."
            )
        is_cut = is_tagged & ~is_long & (table["duration"] > clip_seconds)
        return table.assign(
            kind=table["kind"].mask(is_long, "unlabelled"),
            duration=table["duration"].mask(is_cut, clip_seconds),
        )

    def _grouping(self, sources: pd.DataFrame) -> str | None:
        if self.config.splits and sources["is_grouped"].any():
            return "group"
        return "site" if self.config.split_by == "site" else None


def _cut(
    sources: pd.DataFrame, events: pd.DataFrame, clip_seconds: float, frame_seconds: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The windows of all `sources`, and their events. A mixture may share a recording's name."""
    recordings, mixtures = sources[~sources["is_mixture"]], sources[sources["is_mixture"]]
    parts = []
    if len(recordings):
        events = events[events["filename"].isin(recordings["recording"])]
        windows, events = cut_windows(recordings, events, clip_seconds, frame_seconds)
        parts.append(windows)
    if len(mixtures):
        parts.append(cut_windows(mixtures, events.iloc[:0], clip_seconds, 0)[0])
    windows = pd.concat(parts, ignore_index=True)
    return windows.assign(end=windows["start"] + windows["duration"]), events


def _data_sets(
    windows: pd.DataFrame, labels: dict[str, tuple[str, pd.DataFrame]], uncut_events: pd.DataFrame
) -> list[DataSet]:
    """A set for each kind and split. `labels` has the name and the rows of each kind's table."""
    sets = []
    for kind, prefix in PREFIXES.items():
        for split, uses in USES.items():
            clips = windows[(windows["kind"] == kind) & (windows["split"] == split)]
            if clips.empty:
                continue
            tables = {"clips": clips, "origins": clips.assign(start=clips["delay"])}
            if kind in labels:
                name, rows = labels[kind]
                tables[name] = rows[rows["filename"].isin(clips["filename"])]
            tables = {
                name: rows[list(COLUMNS[name])].reset_index(drop=True)
                for name, rows in tables.items()
            }
            family = "dry" if kind == "separation" else None
            info = SetInfo.model_validate({"kind": kind, "uses": uses, "family": family})
            data_set = DataSet(prefix + split, info, **tables)
            is_scored = kind == "strong"
            sets.append(with_recordings(data_set, clips, uncut_events) if is_scored else data_set)
    return sets
