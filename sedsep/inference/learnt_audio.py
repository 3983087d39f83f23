"""Which audio a model has learnt from, so that it is never scored on that audio."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.datadir import DataSet, Use
from sedsep.corpora.prepared import Corpus
from sedsep.corpora.split_records import (
    prepared_split,
    split_of_sets,
)
from sedsep.errors import UserError, listed
from sedsep.splits.record import RANKS, SplitRecord

if TYPE_CHECKING:
    from sedsep.inference.pipeline import Description, Pipeline


class ModelFile(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def description(self) -> "Description": ...


def split_of_model(model: ModelFile) -> SplitRecord:
    """How a model's audio was split. If the file does not say, its work directory may."""
    if model.description.split_record:
        return SplitRecord.decode(model.description.split_record, model.path)
    exps = (folder for folder in model.path.resolve().parents if folder.name == "exp")
    for data in (folder.with_name("data") for folder in exps):
        if (corpus := Corpus.read(data)) and corpus.name == model.description.corpus:
            # Another corpus may have the same names, so they count only where the audio is gone.
            rows = prepared_split(data).used.rows
            return SplitRecord(rows.assign(name=rows["name"].where(rows["fingerprint"] == "", "")))
    return SplitRecord()


def split_of_training(train: Sequence[ClipSet], valid: Sequence[ClipSet]) -> SplitRecord:
    """The split of the corpus around these sets, or their own if they are used another way."""
    roles: list[tuple[ClipSet, Use]] = [(each, "train") for each in train]
    roles += [(each, "validation") for each in valid]
    data = train[0].folder.parent
    if Corpus.read(data) and all(
        each.folder.parent == data and use in each.data.info.uses for each, use in roles
    ):
        return prepared_split(data).used
    return split_of_sets(_used_as(each, use) for each, use in roles)


def attach_split(
    pipeline: "Pipeline", record: SplitRecord, sources: Iterable[ModelFile | None]
) -> None:
    """Adds `record` to a model, with all that the models it was built from have learnt."""
    for model in filter(None, sources):
        record = record.plus(split_of_model(model))
    pipeline.description = pipeline.description.model_copy(update={"split_record": record.encode()})


def refuse_learnt_audio(start: ModelFile, read_split: Callable[[], SplitRecord]) -> None:
    """Fails if the model to fine-tune has learnt from audio that is now held out."""
    if not (of_model := split_of_model(start)):
        return
    if learnt := _learnt(of_model, read_split()):
        raise UserError(
            f"{start.path}: has learnt from audio that is held out here, so its scores would be "
            f"too high: {listed(learnt)}. Run from --stage 1 with the same "
            "--start-from, which leaves that audio out. If you wrote the sets yourself, move it "
            "to a training set."
        )


def refuse_training_audio(model: ModelFile, sets: Sequence[ClipSet]) -> None:
    """Fails if a model is about to be scored on audio that it was trained on."""
    # As validation sets, since a model may be scored on the audio that chose its weights.
    if (of_model := split_of_model(model)) and (
        learnt := _learnt(of_model, split_of_sets(_used_as(each, "validation") for each in sets))
    ):
        raise UserError(
            f"{model.path}: was trained on {listed(learnt)}, so its scores there would be too "
            "high. Give a set without that audio."
        )


def _learnt(of_model: SplitRecord, split: SplitRecord) -> list[str]:
    """The names of the audio that `split` holds out further than the model's own split did."""
    spans = split.used.rows
    is_learnt = of_model.splits_of(spans).map(RANKS).astype(float) < spans["split"].map(RANKS)
    return list(spans["name"][is_learnt])


def _used_as(clips: ClipSet, use: Use) -> DataSet:
    return replace(clips.data, info=clips.data.info.model_copy(update={"uses": (use,)}))
