"""A set's folder as the networks read it: clips of one sample rate and one length."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from sedsep.audio.files import audio_info, fit_length, read_audio
from sedsep.corpora.check import class_names, trained_classes
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.ownership import is_generated
from sedsep.corpora.prepared import Corpus, Mixed, audio_paths, audio_signature, tables_digest
from sedsep.errors import UserError, listed

LONGEST_DEFAULT_CLIP_SECONDS = 10.0


@dataclass(frozen=True, eq=False)
class ClipSet:
    folder: Path
    data: DataSet
    corpus: Corpus
    """Gives the classes, the sample rate and the length of a clip."""

    @property
    def name(self) -> str:
        return self.data.name

    @property
    def kind(self) -> str:
        return self.data.info.kind

    @property
    def samples(self) -> int:
        return round(self.corpus.clip_seconds * self.corpus.sample_rate)

    @cached_property
    def tables_digest(self) -> str:
        return tables_digest(self.data)

    @cached_property
    def audio_signature(self) -> str:
        """As stage 1 or 2 recorded it, so that stored results outlive the audio."""
        mixed = Mixed.read(self.folder.parent)
        recorded = self.corpus.sets | (mixed.sets if mixed else {})
        return recorded.get(self.name) or audio_signature(self.data)

    @cached_property
    def paths(self) -> list[str]:
        return audio_paths(self.data)

    @property
    def is_mixed_from_soundbank(self) -> bool:
        """Whether stage 2 mixed it from the recipe's soundbank. A user's own set is not."""
        mixed = Mixed.read(self.folder.parent)
        return self.corpus.origin == "soundbank" and mixed is not None and self.name in mixed.sets

    @property
    def has_stems(self) -> bool:
        """Whether every clip has its stems."""
        stems = self.data.stems
        return stems is not None and bool(self.data.clips["filename"].isin(stems["filename"]).all())

    @cached_property
    def stems(self) -> pd.DataFrame:
        """A line for each stem of each clip. Stems that several clips share have the same `row`."""
        assert self.data.stems is not None
        stems = self.data.clips.drop(columns="path").merge(self.data.stems, on="filename")
        return stems.assign(row=stems.groupby(["path", "start"], sort=False).ngroup())

    def shares_clips_with(self, other: "ClipSet") -> bool:
        ours, theirs = (
            (each.stems if each.kind == "separation" else each.data.clips)[["path", "start"]]
            for each in (self, other)
        )
        return not ours.merge(theirs).empty

    def has_changed(self) -> bool:
        (now,) = open_sets([self.folder], self.corpus.sample_rate, self.corpus.clip_seconds)
        return now.tables_digest != self.tables_digest

    def check_classes(self, known: Sequence[str], model: Path) -> None:
        """Fails if the model could only score 0 here, as it knows none of the labelled classes."""
        if (labelled := class_names([self.data])) and set(labelled).isdisjoint(known):
            raise UserError(
                f"{self.folder} is labelled with {listed(labelled)}, but {model} knows only "
                f"{listed(known)}. Give a model of those classes, or name them as the model does."
            )

    def reader(self, table: pd.DataFrame | None = None) -> Callable[[np.ndarray], np.ndarray]:
        """A function from row numbers to `[row, sample]`, of the clips or of a table of stems."""
        table = self.data.clips if table is None else table
        spans = list(table[["path", "start", "duration"]].itertuples(index=False))

        def read(row: int) -> np.ndarray:
            path, start, duration = spans[row]
            audio = read_audio(path, self.corpus.sample_rate, start, duration, self.corpus.channel)
            return fit_length(audio, self.samples)

        return lambda rows: np.stack([read(row) for row in rows])

    def stem_reader(self) -> Callable[[int], tuple[pd.DataFrame, np.ndarray]]:
        """A function from a clip's row number to its lines of `stems`, and `[stem, sample]`."""
        read, names = self.reader(self.stems), self.data.clips["filename"]
        lines = self.stems.groupby("filename").indices

        def stems(row: int) -> tuple[pd.DataFrame, np.ndarray]:
            own = lines[names.iloc[row]]
            return self.stems.iloc[own], read(own)

        return stems


def open_sets(
    folders: Sequence[Path], sample_rate: int | None = None, clip_seconds: float | None = None
) -> list[ClipSet]:
    """Open sets that are used together.

    What is not given is as stage 1 recorded it beside the first set, or else suits its audio.
    """
    folders = [folder.absolute() for folder in folders]
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"{folder}: no such folder. A set is a folder such as data/train.")
    prepared = Corpus.read(folders[0].parent)
    longest = clip_seconds or (prepared.clip_seconds if prepared else LONGEST_DEFAULT_CLIP_SECONDS)
    sets = [DataSet.load(folder, longest) for folder in folders]
    _check_fit(folders, sets, longest)
    corpus = prepared or Corpus(
        name=folders[0].parent.name,
        origin="recordings",
        classes=tuple(trained_classes(sets)),
        sample_rate=sample_rate
        or statistics.median_high(audio_info(path).sample_rate for path in audio_paths(*sets)),
        clip_seconds=max(float(each.clips["duration"].max()) for each in sets),
    )
    given = {"sample_rate": sample_rate, "clip_seconds": clip_seconds}
    corpus = corpus.model_copy(update={key: value for key, value in given.items() if value})
    return [ClipSet(folder, each, corpus) for folder, each in zip(folders, sets, strict=True)]


def _check_fit(folders: Sequence[Path], sets: Sequence[DataSet], clip_seconds: float) -> None:
    for folder, each in zip(folders, sets, strict=True):
        if each.clips.empty:
            raise UserError(f"{folder}: has no usable clips.")
        corpus = Corpus.read(folder.parent)
        # Only hand-written sets are cut as they are read.
        if corpus and corpus.clip_seconds > clip_seconds and is_generated(folder):
            raise UserError(
                f"{folder} was prepared in clips of {corpus.clip_seconds:g} s, and would lose "
                f"their ends at {clip_seconds:g} s. Prepare it with that clip_seconds."
            )
