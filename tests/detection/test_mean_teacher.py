import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F

from sedsep.detection import augmentation
from sedsep.detection.clips import FeatureSet
from sedsep.detection.head import Prediction
from sedsep.detection.mean_teacher import MeanTeacher, mean_teacher_losses
from sedsep.features.store import Store, shard_path, write_shard


def test_the_loss_is_equation_7():
    torch.manual_seed(0)
    student, teacher = (Prediction(torch.rand(6, 5, 3), torch.rand(6, 3)) for _ in range(2))
    targets = {
        "strong": torch.rand(2, 5, 3),
        "weak": torch.rand(1, 3),
        "unlabelled": torch.zeros(3, 3),
    }
    expected = (
        F.binary_cross_entropy(student.frames[:2], targets["strong"])
        + F.binary_cross_entropy(student.clips[2:3], targets["weak"])
        + 0.7 * (student.frames - teacher.frames).square().mean()
        + 0.7 * (student.clips - teacher.clips).square().mean()
    )
    total = sum(mean_teacher_losses(student, teacher, targets, 0.7).values())
    torch.testing.assert_close(total, expected, atol=1e-4, rtol=0)


def test_a_teacher_of_the_last_clips_adds_their_part_of_equation_7():
    torch.manual_seed(0)
    student, teacher = (Prediction(torch.rand(6, 5, 3), torch.rand(6, 3)) for _ in range(2))
    targets = {"strong": torch.rand(4, 5, 3), "unlabelled": torch.zeros(2, 3)}
    last = Prediction(teacher.frames[4:], teacher.clips[4:])
    agreeing = Prediction(*(torch.cat([a[:4], b]) for a, b in zip(student, last, strict=True)))
    torch.testing.assert_close(
        mean_teacher_losses(student, last, targets, 0.7),
        mean_teacher_losses(student, agreeing, targets, 0.7),
    )


@pytest.fixture
def sets(tmp_path):
    """Eight clips of each kind, in which band `i` is 0 dB exactly while class `i` sounds."""
    made = []
    for kind in "strong", "weak", "unlabelled":
        features = np.full((8, 1, 41, 128), -200, np.float16)
        rows = [(str(i), 0.064 * i, 0.064 * (i + 2), "abcdefgh"[i]) for i in range(8)]
        for clip in range(8):
            features[clip, 0, 4 * clip : 4 * (clip + 2), clip] = 0
        write_shard(shard_path(tmp_path / kind, 1, 1), [row[0] for row in rows], [features])
        events = pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])
        labels = {"strong": {"events": events}, "weak": {"tags": events}}.get(kind, {})
        made.append(
            FeatureSet(dict.fromkeys(events["filename"], 0.64), Store(tmp_path / kind), **labels)
        )
    return made


@pytest.mark.parametrize("change", ["mixup: 1", "mixup: 0, time_shift: true"])
def test_inputs_and_targets_move_together(build, sets, change):
    sizes = "batch.strong=4 batch.weak=3 batch.unlabelled=2"
    detector = build("dcase2021", f"{sizes} 'augmentation={{{change}}}'")
    task = MeanTeacher(detector, sets, [], 0, torch.device("cpu"))
    task.student.scaler = torch.nn.Identity()
    seen = []
    for step in range(10):
        (inputs,), targets = task._batch(step)
        assert [len(each) for each in targets.values()] == [4, 3, 2]
        magnitudes = 10 ** (inputs[:, 0, :40:4, :10] / 20)
        torch.testing.assert_close(magnitudes[:4], targets["strong"], atol=1e-5, rtol=0)
        torch.testing.assert_close(magnitudes[4:7].amax(1), targets["weak"], atol=1e-5, rtol=0)
        seen.append(targets["strong"])
    if change == "mixup: 1":
        assert ((torch.cat(seen) > 0.1) & (torch.cat(seen) < 0.9)).any()
    else:
        assert len(torch.cat(seen).unique(dim=0)) > 8


def test_soft_labels_are_the_targets(build, sets):
    soft = replace(sets[0], soft_events=sets[0].events.assign(confidence=0.25))
    detector, cpu = build("dcase2021", "batch.strong=4"), torch.device("cpu")
    targets = [MeanTeacher(detector, [each], [], 0, cpu).targets for each in (sets[0], soft)]
    assert targets[0]["strong"].sum() == 16
    assert (targets[1]["strong"] == 0.25 * targets[0]["strong"]).all()


def test_overlaid_clips_add_in_power_and_join_their_labels():
    features = torch.tensor([[0.0, -20.0], [-20.0, 0.0]]).view(2, 1, 1, 2)
    config, random = augmentation.AugmentationConfig(overlay=1), np.random.default_rng(0)
    results = [augmentation.blend(features, [torch.eye(2)], config, random) for _ in range(8)]
    swapped = [overlaid for overlaid, (targets,) in results if targets.all()]
    torch.testing.assert_close(swapped[0], torch.full_like(features, 10 * math.log10(1.01)))


def test_the_teacher_is_the_students_average(build, sets):
    task = MeanTeacher(build("dcase2021"), sets, [], 0, torch.device("cpu"))
    student, teacher = task.student.head.classify.bias.data, task.teacher.head.classify.bias
    expected = student.clone()
    for step in 0, 1, 2, 5000:
        student.normal_()
        task.after_step(step)
        decay = min(1 - 1 / (step + 2), 0.999)
        expected = decay * expected + (1 - decay) * student
        torch.testing.assert_close(teacher, expected)


@pytest.mark.parametrize(("kinds", "share", "heard"), [(1, 1, []), (3, 1, [4]), (3, 0.5, [4])])
def test_a_teacher_that_skips_mixed_clips_still_has_batch_statistics(
    build, sets, kinds, share, heard
):
    mixer = SimpleNamespace(
        share=share,
        samples=20_480,
        draw=lambda _, clips: [SimpleNamespace(events=[])] * clips,
        mix=lambda drawn: torch.randn(len(drawn), 20_480),
    )
    detector = build("quick", "batch.strong=4 features.mels=128")
    task = MeanTeacher(detector, sets[:kinds], [], 0, torch.device("cpu"), mixer)
    sizes = []
    task.teacher.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    losses = task(0, 0.9)
    task.after_step(0)
    assert sizes == heard
    assert ("consistency" in losses) == bool(heard)
    student, teacher = (each.encoder[0].norm.running_mean for each in (task.student, task.teacher))
    assert student.any()
    torch.testing.assert_close(teacher, student / 2)


def test_the_schedule_is_the_baselines(build):
    schedule = build("dcase2021").config.training
    assert schedule.steps(118) == 23_600
    for step in 0, 1000, 5900, 20_000:
        expected = 0.001 * math.exp(-5 * (1 - min(step / (50 * 118), 1)) ** 2)
        assert schedule.rate(step, 23_600) == pytest.approx(expected)


def test_a_padded_clip_does_not_drown_out_the_clip_laid_over_it():
    features = torch.zeros(2, 1, 10, 4)
    features[1, :, 2:] = -200
    overlaid, _ = augmentation.overlay(features, [], torch.tensor([1, 0]))
    expected = [10 * math.log10(2)] * 2 + [0] * 8
    assert overlaid[0, 0, :, 0].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("change", ["time_shift: true", "loop: 1", "plain_noise: 1"])
def test_coarse_embeddings_move_with_the_targets(build, sets, tmp_path, change):
    """Each step of these embeddings spans two frames of the targets, and holds its own number."""
    steps = np.tile(np.arange(1, 6, dtype=np.float16).reshape(5, 1), (8, 1, 1, 1))
    write_shard(shard_path(tmp_path / "steps", 1, 1), list(sets[0].durations), [steps])
    strong = replace(sets[0], embeddings=Store(tmp_path / "steps"))
    detector = build("dcase2021", f"batch.strong=8 'augmentation={{mixup: 0, {change}}}'")
    task = MeanTeacher(detector, [strong], [], 0, torch.device("cpu"))
    task.targets["strong"] = np.tile(np.arange(1, 6).repeat(2).reshape(10, 1), (8, 1, 10))
    batches = [task._batch(step) for step in range(10)]
    found = torch.cat([inputs[1][:, 0, :, 0] for inputs, _ in batches])
    frames = torch.cat([targets["strong"][..., 0] for _, targets in batches]).view(-1, 5, 2)
    assert (found[..., None] == frames).any(2).all()
    assert (found != torch.arange(1, 6)).any()


@pytest.mark.parametrize(("steps", "expected"), [(600, [0, 1, 2, 3]), (4500, [0, 3])])
def test_a_long_training_spreads_yamnets_steps_over_it(build, sets, tmp_path, steps, expected):
    write_shard(shard_path(tmp_path / "e", 1, 1), list(sets[0].durations), [np.ones((8, 1, 5, 7))])
    keys = f"pretrained.model=yamnet features.mels=128 batch.strong=2 training.min_steps={steps}"
    detector = build("quick", keys, embedding_width=7)
    strong = replace(sets[0], embeddings=Store(tmp_path / "e"))
    task, trained = MeanTeacher(detector, [strong], [], 0, torch.device("cpu")), []
    for step in range(4):
        task.zero_grad()
        task(step, 0)["strong"].backward()
        assert detector.head.classify.weight.grad.any()
        if detector.embedding_network.project.weight.grad is not None:
            trained.append(step)
    assert trained == expected
