"""Run by torchrun: trains the tiny detector, and writes down what this rank saw."""

import json
import sys
from pathlib import Path

import torch

from sedsep.recipe.experiment import Experiment
from sedsep.recipe.options import Options
from sedsep.recipe.plan import Plan
from sedsep.recipe.run import Run
from sedsep.recipe.train_detector import build_mean_teacher
from sedsep.training import distributed
from sedsep.training.loop import Trainer

recipe, workdir, output = map(Path, sys.argv[1:])
plan = Plan(Run(Options(recipe_dir=recipe, workdir=workdir, ngpu=0)))
sets = plan.detection_sets("train"), plan.detection_sets("validation")
experiment = Experiment(plan.variants[0].detector, *sets, plan.dump)
device = torch.device("cpu")
with distributed.process_group(device):
    rank = distributed.rank()
    _, task, schedule = build_mean_teacher(experiment, device)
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
