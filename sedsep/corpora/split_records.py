"""Where a corpus's split is kept, so that audio stays in its split for good.

`data/split_record.tsv` covers the corpus that stage 1 last prepared there. The file of the same
name in the recipe's folder covers all the audio that the recipe has ever split, for the sake of
other work directories and of recordings that are taken away and brought back.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sedsep.corpora.check import split_of
from sedsep.corpora.config import CorpusConfig
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.prepared import Corpus, soundbank_table
from sedsep.soundscapes.soundbank import read_soundbank
from sedsep.splits.fingerprints import fingerprint_all
from sedsep.splits.record import SplitRecord

logger = logging.getLogger(__name__)

FILE_NAME = "split_record.tsv"
SPLIT_BY_SEDSEP = ("recordings", "soundbank")
BUILT_IN = ("mini", "full")


@dataclass(frozen=True)
class SplitRecords:
    """The records of one recipe, for one of the origins `SPLIT_BY_SEDSEP`."""

    config: CorpusConfig
    origin: str
    recipe_dir: Path
    data: Path
    preparing_digest: str

    @property
    def settings(self) -> str:
        """Whoever changes one of these asks for another split, which has a record of its own."""
        return f"{self.origin}, by {self._grouping}, seed {self.config.seed}"

    @property
    def _grouping(self) -> str:
        if self.origin == "recordings" and (recordings := self.config.recordings):
            return "table" if recordings.splits else recordings.split_by
        return "table" if self.config.soundbank_splits else "recording"

    def read(self) -> SplitRecord:
        """All that is known. This work directory comes first, since its experiments rely on it."""
        of_recipe = SplitRecord.read(self.recipe_dir / FILE_NAME).get(self.settings, SplitRecord())
        record = self._of_data(self.data).over(of_recipe)
        if (usual := self.recipe_dir / "data") != self.data:
            record = record.over(self._of_data(usual))
        return record

    def write(self, decided: SplitRecord, earlier: SplitRecord) -> None:
        path = self.recipe_dir / FILE_NAME
        try:
            SplitRecord.write(path, SplitRecord.read(path) | {self.settings: decided.over(earlier)})
        except OSError as error:
            logger.warning("%s: %s. Only %s remembers the split.", path, error.strerror, self.data)
        SplitRecord.write(self.data / FILE_NAME, {self.settings: decided})

    def _of_data(self, data: Path) -> SplitRecord:
        if (data / FILE_NAME).is_file():
            return SplitRecord.read(data / FILE_NAME).get(self.settings, SplitRecord())
        # Before version 0.3 only the sets were kept, and not the settings that split them.
        corpus = Corpus.read(data)
        if corpus is None or corpus.origin != self.origin:
            return SplitRecord()
        has_defaults = (self._grouping, self.config.seed) == ("recording", 0)
        is_same = corpus.settings == self.preparing_digest or has_defaults
        return prepared_split(data) if is_same else SplitRecord()


def prepared_split(data: Path) -> SplitRecord:
    """How the corpus in `data` is split. Empty for the built-in corpora, whose splits are fixed."""
    corpus = Corpus.read(data)
    if corpus is None or corpus.origin in BUILT_IN:
        return SplitRecord()
    if corpus.origin in SPLIT_BY_SEDSEP and (records := SplitRecord.read(data / FILE_NAME)):
        return next(iter(records.values()))
    if corpus.soundbank is None:
        folders = [data / name for name in corpus.sets]
        return split_of_sets(DataSet.load(f) for f in folders if (f / "clips.tsv").is_file())
    if not (table := soundbank_table(data, corpus.contents)).is_file():
        return SplitRecord()
    sounds = read_soundbank(table)
    return _fingerprinted(
        sounds.assign(
            name=sounds["path"].str.removeprefix(f"{corpus.soundbank}/"),
            sound=[(path,) for path in sounds["path"]],
            split=sounds["split"].replace("eval", "test"),
            start=0.0,
        )
    )


def split_of_sets(sets: Iterable[DataSet]) -> SplitRecord:
    """The split that `sets` make by their uses. This reads their audio."""
    parts = []
    for each in sets:
        if not (each.info.uses and len(each.clips)):
            continue
        clips = each.clips.assign(split=split_of(each))
        recordings = clips["filename"].str.replace(r"@[\d.e+-]+$", "", regex=True)
        if each.info.kind == "separation" and each.stems is not None:
            stems = each.stems.groupby("filename")["path"].agg(tuple)
            parts.append(clips.assign(name=recordings + "/", sound=clips["filename"].map(stems)))
        else:
            parts.append(clips.assign(name=recordings, sound=[(path,) for path in clips["path"]]))
    if not parts:
        return SplitRecord()
    clips = pd.concat(parts, ignore_index=True)
    return _fingerprinted(clips.assign(name=clips.groupby("sound")["name"].transform("min")))


def _fingerprinted(clips: pd.DataFrame) -> SplitRecord:
    ends, fingerprints = clips["start"] + clips["duration"], fingerprint_all(clips["sound"])
    return SplitRecord.of_clips(clips.assign(end=ends, fingerprint=fingerprints, used=True))
