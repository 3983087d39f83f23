"""Files of each released format version must open, and mean what they meant.

They are written here as that version laid them out, without sedsep's own writers.
"""

import json
import math
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import save_file

from sedsep.features.store import Store
from sedsep.inference.pipeline import Pipeline
from sedsep.training.checkpoint import TrainingState

VERSION_1 = yaml.safe_load(Path(__file__).with_name("model_1.yaml").read_text())


def made_up_weights(shapes):
    """Uneven values, which stay positive where they are a spread."""
    weights = {}
    for index, (name, shape) in enumerate(shapes.items()):
        values = torch.sin(index + 1.7 * torch.arange(math.prod(shape))).view(shape)
        weights[name] = values + 2 if name.endswith(("running_var", "deviation")) else values
    return weights


def chirp_scores(path):
    save_file(
        made_up_weights(VERSION_1["shapes"]), path, {"sedsep": json.dumps(VERSION_1["description"])}
    )
    pipeline = Pipeline.load(path)
    return pipeline, pipeline.frame_scores(torch.sin(torch.arange(2000.0) ** 2 / 3000)[None])


def test_a_model_still_gives_the_scores_that_it_stored(tmp_path, monkeypatch):
    monkeypatch.setattr("sedsep.training.devices.has_bfloat16", lambda device: False)
    with h5py.File(tmp_path / "1of1.h5", "w") as file:
        file.attrs["format_version"] = 1
        file["names"], file["values"] = ["chirp"], np.float32([VERSION_1["chirp_scores"]])
    pipeline, scores = chirp_scores(tmp_path / "model.safetensors")
    np.testing.assert_allclose(scores, Store(tmp_path).read([0]), atol=1e-5)
    assert pipeline.postprocessing.thresholds == (0.3, 0.6)


def test_a_checkpoint_still_resumes(tmp_path):
    tensors = {}
    for index, (name, shape) in enumerate({"weight": (1, 2), "bias": (1,)}.items()):
        tensors |= {f"{part}.{name}": torch.full(shape, 0.25) for part in ("task", "best")}
        tensors[f"optimizer.{index}.step"] = torch.tensor(1.0)
        tensors[f"optimizer.{index}.exp_avg"] = torch.full(shape, 0.1)
        tensors[f"optimizer.{index}.exp_avg_sq"] = torch.full(shape, 0.001)
    description = {"format_version": 1, "step": 1, "history": [{"step": 1, "score": 0.5}]}
    save_file(tensors, tmp_path / "checkpoint.safetensors", {"sedsep": json.dumps(description)})
    model = torch.nn.Linear(2, 1)
    state = TrainingState(model, torch.optim.AdamW(model.parameters()))
    state.load(tmp_path / "checkpoint.safetensors")
    assert (state.step, state.history) == (1, [{"step": 1, "score": 0.5}])
    assert torch.equal(model.weight, state.best_weights["weight"])
    assert state.optimizer.state[model.bias]["exp_avg"].item() == pytest.approx(0.1)
