"""Stage 5: separate the clips of a set, and store their sources."""

from pathlib import Path
from typing import Annotated

import numpy as np

from sedsep.corpora.clip_set import open_sets
from sedsep.errors import UserError
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.storing import on_spare_cores, store_outputs
from sedsep.recipe.commands import DumpFolder, Job, Jobs, Output, Set, command
from sedsep.recipe.dump import Dump
from sedsep.separation.mixtures import Mixtures
from sedsep.training.devices import pick_device, to_device


@command
def separate_sets(
    model: Annotated[Path, "a model file that holds a separator"],
    set: Set,
    output: Output,
    dump: DumpFolder = None,
    job: Job = 1,
    jobs: Jobs = 1,
) -> None:
    """Store `[source, sample]` for each clip.

    A detection set gets the sources that a detector listens to, and a separation set all of them.
    """
    device = pick_device()
    pipeline = Pipeline.load(model, device)
    if pipeline.separator is None:
        raise UserError(f"{model}: holds no separator.")
    slots, description = pipeline.separator.slots, pipeline.description
    (clips,) = open_sets([set], description.sample_rate, description.clip_seconds)
    read = on_spare_cores(clips.reader(), device)
    mixtures, names = None, clips.data.clips["filename"]
    if clips.kind == "separation":
        mixtures = Mixtures([Dump(dump or output / "dump").stems(clips)], slots, device)
        names = clips.stems["filename"].unique()

    def sources(rows: np.ndarray) -> np.ndarray:
        if mixtures:
            separated = pipeline.separate(mixtures.references(rows).sum(1))
        else:
            separated = pipeline.separate(to_device(read(rows), device))[:, slots.kept]
        return separated.half().cpu().numpy()

    store_outputs(output, names, sources, pipeline, job, jobs)
