"""Files that each released format version wrote must open, and mean what they meant.

The folders beside this file are never regenerated. The model's weights are random.
"""

from pathlib import Path

import numpy as np
import pytest
import torch

from sedsep.features.store import Store
from sedsep.inference.pipeline import Pipeline
from sedsep.training.checkpoint import TrainingState

VERSION_1 = Path(__file__).with_name("1")


def test_a_model_still_gives_the_scores_that_it_stored(monkeypatch):
    monkeypatch.setattr("sedsep.training.devices.has_bfloat16", lambda device: False)
    pipeline = Pipeline.load(VERSION_1 / "model.safetensors")
    chirp = torch.sin(torch.arange(2000.0) ** 2 / 3000)[None]
    stored = Store(VERSION_1 / "scores").read([0])
    np.testing.assert_allclose(pipeline.frame_scores(chirp), stored, atol=1e-5)
    assert pipeline.postprocessing.thresholds == (0.3, 0.6)


def test_a_checkpoint_still_resumes():
    model = torch.nn.Linear(2, 1)
    state = TrainingState(model, torch.optim.AdamW(model.parameters()))
    state.load(VERSION_1 / "checkpoint.safetensors")
    assert (state.step, state.history) == (1, [{"step": 1, "score": 0.5}])
    assert torch.equal(model.weight, state.best_weights["weight"])
    # One step on a gradient of 1.
    assert state.optimizer.state[model.bias]["exp_avg"].item() == pytest.approx(0.1)
