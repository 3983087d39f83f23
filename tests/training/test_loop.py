import errno
import os

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from sedsep.errors import UserError
from sedsep.training.batches import Sampler
from sedsep.training.loop import Trainer
from sedsep.training.optimizers import Muon
from sedsep.training.schedule import TrainingConfig
from sedsep.training.task import Task
from sedsep.training.transfer import copy_weights


class Regression(Task):
    steps_per_epoch = 30

    def __init__(self, scores=(1, 2, 3), breaks_at=None):
        super().__init__()
        torch.manual_seed(0)
        self.model = nn.Sequential(
            nn.Linear(16, 32), nn.BatchNorm1d(32), nn.Dropout(), nn.Linear(32, 1)
        )
        self.model.insert(
            0,
            nn.Sequential(nn.Unflatten(1, (4, 2, 2)), nn.Conv2d(4, 4, 3, padding=1), nn.Flatten()),
        )
        self.model.to(memory_format=torch.channels_last)
        self.inputs, self.sampler = torch.randn(50, 16), Sampler(50, 8, [0])
        self.scores, self.breaks_at, self.validated = scores, breaks_at, []

    def forward(self, step, progress):
        self.step, inputs = step, self.inputs[self.sampler.batch(step)]
        loss = (self.model(inputs).float() - inputs[:, :1]).square().mean()
        return {"error": loss * torch.nan if step == self.breaks_at else loss}

    def validate(self):
        self.validated.append(self.model[1].weight.clone())
        return {"score": self.scores[self.step // 30]}

    def result(self):
        return self.model


def trainer(task, folder, **changes):
    config = TrainingConfig(epochs=3, validations=3, learning_rate=0.02, decay="linear", **changes)
    return Trainer(task, config, folder, 0, torch.device("cpu"))


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_a_run_that_is_stopped_often_ends_as_an_unbroken_one(tmp_path, optimizer):
    unbroken = trainer(Regression(), tmp_path / "unbroken", optimizer=optimizer)
    assert unbroken.run()
    assert unbroken.state.history[-1]["loss"] < 0.5  # guessing the mean gives 1
    starts = 1
    while not (resumed := trainer(Regression(), tmp_path, optimizer=optimizer)).run(lambda: True):
        starts += 1
    assert starts == 6
    torch.testing.assert_close(
        resumed.task.state_dict(), unbroken.task.state_dict(), atol=0, rtol=0
    )
    assert resumed.state.history == unbroken.state.history
    curves = EventAccumulator(str(tmp_path / "unbroken" / "tensorboard")).Reload()
    assert [point.step for point in curves.Scalars("validation/score")] == [30, 60, 90]


def test_the_best_weights_are_kept(tmp_path):
    task = Regression(scores=(1, 3, 2))
    trainer(task, tmp_path).run()
    assert torch.equal(task.model[1].weight, task.validated[1])
    assert not torch.equal(task.model[1].weight, task.validated[2])


def test_patience_ends_training(tmp_path):
    patient = trainer(Regression(scores=(3, 2, 9)), tmp_path, patience=1)
    assert patient.run()
    assert patient.state.step == 60


def test_a_non_finite_loss_leaves_the_checkpoint(tmp_path):
    with pytest.raises(UserError, match="non-finite by step 40"):
        trainer(Regression(breaks_at=35), tmp_path).run()
    resumed = trainer(Regression(), tmp_path)
    assert resumed.state.step == 30
    assert resumed.run()


def test_a_full_disk_leaves_the_checkpoint(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    trainer(Regression(), tmp_path).run(lambda: True)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match=r"checkpoint\.safetensors: No space left"):
        trainer(Regression(), tmp_path).run()
    assert trainer(Regression(), tmp_path).state.step == 20
    assert not list(tmp_path.glob(".*partial*"))


def test_a_pass_meets_each_clip_once_and_ranks_share_its_batches(monkeypatch):
    alone = [Sampler(50, 12, [0]).batch(step) for step in range(8)]
    assert len(np.unique(alone[:4])) == len(np.unique(alone[4:])) == 48
    assert not np.array_equal(alone[:4], alone[4:])
    monkeypatch.setattr("sedsep.training.distributed.world_size", lambda: 3)
    for rank in range(3):
        monkeypatch.setattr("sedsep.training.distributed.rank", lambda rank=rank: rank)
        for step, whole in enumerate(alone):
            assert list(Sampler(50, 12, [0]).batch(step)) == list(whole[4 * rank : 4 * rank + 4])


def test_muon_moves_matrices_as_pytorchs_does():
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.ones(48, 16)) for _ in range(2))
    settings = {"lr": 0.1, "weight_decay": 0.1}
    optimizers = (
        Muon([ours], **settings),
        torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **settings),
    )
    for _ in range(3):
        ours.grad = torch.randn(48, 16)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=5e-3, rtol=0)


def test_fine_tuning_keeps_the_weights_of_shared_classes():
    def model(classes):
        head = nn.ModuleDict({"classify": nn.Linear(4, classes)})
        return nn.ModuleDict({"encoder": nn.Linear(2, 4), "head": head})

    old, new = model(3), model(2)
    fresh = new.head.classify.weight[0].clone()
    copy_weights(old, new, ["cat", "dog", "owl"], ["bat", "cat"])
    assert torch.equal(new.encoder.weight, old.encoder.weight)
    assert torch.equal(new.head.classify.weight, torch.stack([fresh, old.head.classify.weight[0]]))
