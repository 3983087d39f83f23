"""The events that a recipe would train on, so that its design owes nothing to the test set."""

from dataclasses import dataclass

import pandas as pd

from sedsep.corpora.datadir import DataSet
from sedsep.corpora.own.sets import OwnCorpus

# Only the split is wanted, and whole recordings are dealt alike at any clip length.
CLIP_SECONDS = 10.0


@dataclass(frozen=True)
class TrainingSplit:
    sounds: pd.DataFrame
    """A row for each event: its `path`, `start`, `duration` and `label`."""
    seconds: float
    test_seconds: float

    @classmethod
    def of(cls, corpus: OwnCorpus, events: pd.DataFrame, seed: int) -> "TrainingSplit | None":
        """`events` are those of all splits. None if no strong labels would be trained on."""
        sets = {each.name: each for each in corpus.sets(CLIP_SECONDS, 0, seed)}
        if "train" not in sets:
            return None
        clips = sets["train"].clips
        spans = clips.assign(end=clips["start"] + clips["duration"])[["path", "start", "end"]]
        placed = pd.merge_asof(
            events.sort_values("start").astype({"start": float}),
            spans.sort_values("start"),
            on="start",
            by="path",
        )
        sounds = placed[placed["start"] < placed["end"]].drop(columns="end")
        return cls(sounds, _seconds(sets["train"]), _seconds(sets.get("test")))


def _seconds(data_set: DataSet | None) -> float:
    return float(data_set.clips["duration"].sum()) if data_set else 0.0
