"""Keeping a run from scoring a model on audio that it has learnt from."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from sedsep.corpora.prepared import Corpus
from sedsep.corpora.split_records import SPLIT_BY_SEDSEP, SplitRecords, prepared_split
from sedsep.errors import UserError, listed
from sedsep.splits.record import RANKS, SplitHistory, SplitRecord

if TYPE_CHECKING:
    from sedsep.recipe.run import Run

logger = logging.getLogger(__name__)


def read_history(run: "Run", origin: str) -> SplitHistory:
    """What stage 1 has to respect if it splits the corpus itself."""
    if origin not in SPLIT_BY_SEDSEP:
        return SplitHistory()
    start = run.start_from.path if run.start_from else None
    of_model = split_of_model(start) if start else SplitRecord()
    if start and not of_model:
        logger.warning(
            "%s has no record of the audio that it learnt from, and does not lie in its work "
            "directory. If it learnt from any of this audio, give the file in exp/models there, or "
            "put that audio in train with `splits`.",
            start,
        )
    return SplitHistory(_records(run, origin).read(), of_model)


def write_history(run: "Run", origin: str, history: SplitHistory) -> None:
    if history.decided:
        _records(run, origin).write(history.decided, history.earlier)


def split_of_model(path: Path) -> SplitRecord:
    """How a model's audio was split. If the file does not say, its work directory may."""
    from sedsep.inference.pipeline import Pipeline  # torch is slow to import

    description = Pipeline.load(path).description
    for data in (each.with_name("data") for each in path.resolve().parents if each.name == "exp"):
        if (corpus := Corpus.read(data)) and corpus.name == description.corpus:
            # Another corpus may have the same names, so they count only where the audio is gone.
            rows = prepared_split(data).used.rows
            return SplitRecord(rows.assign(name=rows["name"].where(rows["fingerprint"] == "", "")))
    return SplitRecord()


def record_for_model(data: Path, start_from: Path | None) -> str:
    """For `Description.split_record`. A fine-tuned model has also learnt what its start had."""
    inherited = split_of_model(start_from) if start_from else SplitRecord()
    return prepared_split(data).used.plus(inherited).encode()


def refuse_learnt_audio(data: Path, start_from: Path | None) -> None:
    """Stage 1 holds out nothing that the start model has learnt from, if it knows the model."""
    if not (start_from and (of_model := split_of_model(start_from))):
        return
    spans = prepared_split(data).used.rows
    is_learnt = of_model.splits_of(spans).map(RANKS).astype(float) < spans["split"].map(RANKS)
    if is_learnt.any():
        raise UserError(
            f"{start_from}: has learnt from audio that {data} holds out, so its scores would be "
            f"too high: {listed(spans['name'][is_learnt])}. Run from --stage 1 with the same "
            "--start-from, which leaves that audio out. If you wrote the sets yourself, move it "
            "to a training set."
        )


def _records(run: "Run", origin: str) -> SplitRecords:
    return SplitRecords(run.recipe, origin, run.recipe_dir, run.data, run.preparing_digest)
