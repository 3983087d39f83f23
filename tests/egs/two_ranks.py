"""Run by torchrun: trains the tiny detector, and writes down what this rank saw."""

import json
import sys
from pathlib import Path

import torch

from sedsep.inference.pipeline import Pipeline
from sedsep.recipe.options import Options
from sedsep.recipe.plan import Plan
from sedsep.recipe.run import Run
from sedsep.training import distributed
from sedsep.training.loop import Trainer

recipe, workdir, output = map(Path, sys.argv[1:])
work = Plan(Run(Options(recipe_dir=recipe, workdir=workdir))).systems[0].detector
device = torch.device("cpu")
with distributed.process_group(device):
    rank = distributed.rank()
    task, schedule = work.build_task(Pipeline(work.description), device)
    Trainer(task, schedule, output, 0, device).run()
    clips, validated = task.validation.strong[0][0], []
    read = clips.features
    clips.features = lambda rows: validated.extend(rows.tolist()) or read(rows)
    with torch.no_grad():
        scores = task.eval().validate()
    seen = {
        "batches": {
            kind: [sampler.batch(step).tolist() for step in range(10)]
            for kind, sampler in task.samplers.items()
        },
        "validated": list(validated),
        "teacher": [value.tolist() for value in task.teacher.state_dict().values()],
        "scores": scores,
    }
with torch.no_grad():
    (output / f"{rank}.json").write_text(json.dumps(seen | {"alone": task.validate()}))
