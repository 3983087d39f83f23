"""What stage 9 measures on a test set that has its true stems."""

from pathlib import Path
from typing import Annotated

import numpy as np

from sedsep.corpora.clip_set import ClipSet, open_sets
from sedsep.errors import UserError
from sedsep.features.store import write_store
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.true_stems import scores_from_stems
from sedsep.recipe.commands import Job, Jobs, Output, Set, command
from sedsep.separation.class_separator import ClassSeparator
from sedsep.separation.evaluation import class_scorer
from sedsep.training.devices import pick_device

ModelFile = Annotated[Path, "a model file"]


@command
def score_classes(model: ModelFile, set: Set, output: Output, job: Job = 1, jobs: Jobs = 1) -> None:
    """Store each clip's `[class, 2]`: the SI-SNRi if present, and the output's level if absent."""
    pipeline, clips = _open(model, set)
    if not isinstance(pipeline.separator, ClassSeparator):
        raise UserError(f"{model}: holds no separator that knows the classes.")
    score = class_scorer(pipeline.separator, clips)
    write_store(output, clips.data.clips["filename"], score, job, jobs)


@command
def decode_stems(model: ModelFile, set: Set, output: Output, job: Job = 1, jobs: Jobs = 1) -> None:
    """Store each clip's probabilities, `[1, frame, class]`, from its true events one by one."""
    pipeline, clips = _open(model, set)
    if not pipeline.detects:
        raise UserError(f"{model}: holds no detector.")
    read = clips.stem_reader()

    def scores(rows: np.ndarray) -> np.ndarray:
        return np.stack([scores_from_stems(pipeline, *read(row)) for row in rows])

    write_store(output, clips.data.clips["filename"], scores, job, jobs)


def _open(model: Path, folder: Path) -> tuple[Pipeline, ClipSet]:
    pipeline = Pipeline.load(model, pick_device())
    description = pipeline.description
    (clips,) = open_sets([folder], description.sample_rate, description.clip_seconds)
    if not clips.has_stems:
        raise UserError(f"{folder}: lacks the stems of its clips. Mix it with `stems: true`.")
    return pipeline, clips
