"""From a saved review to the next model."""

import json
import runpy
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch

from sedsep.cli.main import main
from sedsep.config import load_config
from sedsep.corpora.datadir import COLUMNS, DataSet
from sedsep.detection import augmentation
from sedsep.detection.clips import FeatureSet
from sedsep.detection.config import DetectorConfig
from sedsep.detection.head import Prediction
from sedsep.detection.mean_teacher import MeanTeacher, mean_teacher_losses
from sedsep.errors import UserError
from sedsep.features.store import Store, write_store
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.labels.reading import read_labels

from ..egs.conftest import sedsep
from ..own_data import record, write_events

HEADER = "filename\tonset\toffset\tevent_label\tverdict\n"
OWN = ["--audio", "audio", "--clip-seconds", "1"]
TINY = (
    "training.min_steps=4 training.max_steps=4 training.validations=1 batch.strong=2 head.hidden=8 "
    "encoder.channels=[4,4,4,4,4] remix=off"
)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_review(rows):
    Path("reviewed.tsv").write_text(HEADER + "".join("\t".join(map(str, r)) + "\n" for r in rows))


def prepare(recipe="recipe"):
    assert main(["prepare", "--recipe-dir", recipe]) == 0
    return {p.parent.name: DataSet.load(p.parent) for p in Path(recipe).glob("data/*/clips.tsv")}


def rows(table):
    return set(table.itertuples(index=False, name=None))


def test_an_existing_recipe_trains_on_verdicts_and_keeps_its_held_out_sets(caplog):
    names = [record(Path(f"audio/{index}.wav"), 1).name for index in range(7)]
    record(Path("audio/night.wav"), 4)
    write_events(Path("labels.tsv"), [(name, 0.1, 0.3, "dog") for name in names])
    assert main(["new-recipe", "recipe", *OWN, "--labels", "labels.tsv"]) == 0
    before = prepare()
    trained, tested = (before[name].clips["filename"][0] for name in ("train", "test"))
    write_review(
        [
            ("night.wav", 0.5, 1.25, "dog", "rejected"),
            ("night.wav", 2.25, 2.5, "dog", "unsure"),
            ("night.wav", 3.25, 3.5, "dog", "Accepted"),
            ("night.wav", 3.5, 3.75, "fox", "accepted"),
            (trained, 0.15, 0.3, "dog", "accepted"),
            (trained, 0.6, 0.8, "dog", "accepted"),
            (tested, 0.6, 0.8, "dog", "accepted"),
        ]
    )
    conf = Path("recipe/conf/recipe.yaml")
    conf.write_text(conf.read_text().replace("labels.tsv", "labels.tsv\n  - ../reviewed.tsv"))
    after = prepare()
    assert rows(after["reviewed_train"].verdicts) == {
        ("night.wav@0", 0.5, 1, "dog", False),
        ("night.wav@1", 0, 0.25, "dog", False),
        ("night.wav@3", 0.25, 0.5, "dog", True),
        (trained, 0.15, 0.3, "dog", True),
        (trained, 0.6, 0.8, "dog", True),
    }
    assert rows(after["train"].events) == {
        *rows(before["train"].events),
        (trained, 0.6, 0.8, "dog"),
    }
    for name in before:
        assert after[name].clips.equals(before[name].clips)
    assert after["test"].events.equals(before["test"].events)
    assert "only a review has them: fox" in caplog.text and f"they are: {tested}" in caplog.text


def test_a_review_keeps_the_labels_of_recordings_that_are_cut_into_clips():
    names = [record(Path(f"audio/{index}.wav"), 2).name for index in range(7)]
    record(Path("audio/night.wav"), 2)
    write_events(Path("labels.tsv"), [(name, 1.25, 1.5, "dog") for name in names])
    assert main(["new-recipe", "recipe", *OWN, "--labels", "labels.tsv"]) == 0
    trained = prepare()["train"].origins["recording"][0]
    spans = [("night.wav", 0.25, 0.5), (trained, 0.25, 0.5), (trained, 1.25, 1.45)]
    write_review([(*span, "dog", "accepted") for span in spans])
    conf = Path("recipe/conf/recipe.yaml")
    conf.write_text(conf.read_text().replace("labels.tsv", "labels.tsv\n  - ../reviewed.tsv"))
    after = prepare()
    events = pd.concat(after[name].events for name in ("train", "validation", "test"))
    clips = [f"{trained}@0", *(f"{name}@1" for name in names)]
    assert rows(events) == {(clip, 0.25, 0.5, "dog") for clip in clips}


def test_a_review_alone_makes_a_recipe(caplog):
    record(Path("audio/night.wav"), 4)
    write_review([("night.wav", 0, 0.5, "owl", "accepted"), ("night.wav", 2, 3, "owl", "rejected")])
    assert main(["new-recipe", "recipe", *OWN, "--labels", "reviewed.tsv"]) == 0
    sedsep("run", "--recipe-dir", "recipe", "--nj", 1, "--detector-args", TINY)
    assert json.loads(Path("recipe/data/corpus.json").read_text())["classes"] == ["owl"]
    assert "The only labels are reviews" in caplog.text


def test_a_review_is_not_mistaken_for_whole_labels(capsys):
    record(Path("audio/a.wav"), 1)
    write_review([("a.wav", 0, 0.5, "owl", "rejected")])
    assert read_labels(Path("reviewed.tsv")).events.empty
    words = ["--reference", "reviewed.tsv", "--durations", "audio", "--detections", "reviewed.tsv"]
    assert main(["score", *words]) == 1
    assert "is a review" in capsys.readouterr().err
    write_review([("a.wav", 0, 0.5, "owl", "rejected"), ("a.wav", 0, 0.5, "owl", "acepted")])
    with pytest.raises(UserError, match=r"reviewed\.tsv:3: 'acepted' is no verdict"):
        read_labels(Path("reviewed.tsv"))


def test_a_whole_round(repository, monkeypatch):
    """Detect, review with the true labels as the listener, train again, and compare."""
    steps = runpy.run_path(repository / "tools/benchmarks/review_round.py")
    # Jobs run in this process, and the official scorers, which are slow to start, are left out.
    monkeypatch.setitem(steps["train"].__globals__, "sedsep", sedsep)
    monkeypatch.setattr("sedsep.scoring.official.available", lambda: False)
    work, names = Path.cwd(), [record(Path(f"audio/{index}.wav"), 1).name for index in range(7)]
    record(Path("audio/train/survey/night.wav"), 3)
    # So much of the labelled time is a dog that even this detector reports some.
    write_events(Path("labels.tsv"), [(name, 0.05, 0.95, "dog") for name in names])
    write_events(Path("answers.tsv"), [("train/survey/night.wav", 0.25, 0.75, "dog")])
    keep = mock.create_autospec(
        MeanTeacher.keep_unheard_scores, side_effect=MeanTeacher.keep_unheard_scores
    )
    monkeypatch.setattr(MeanTeacher, "keep_unheard_scores", keep)
    first = steps["train"](work, "first", TINY, "--clip-seconds", 1)
    reviewed = steps["review"](work, first, 200)
    steps["train"](
        work, "second", TINY, "--clip-seconds", 1, "--start-from", first, "--labels", reviewed
    )

    verdicts = DataSet.load(Path("second/data/reviewed_train")).verdicts
    assert rows(verdicts.query("present")) == {
        ("train/survey/night.wav@0", 0.25, 0.75, "dog", True)
    }
    assert not verdicts["present"].all()
    assert keep.call_count == 1
    tests = [DataSet.load(Path(recipe, "data/test")) for recipe in ("first", "second")]
    assert tests[0].clips.equals(tests[1].clips)
    before, after = (
        {row["system"]: row for row in json.loads(Path(recipe, "exp/results.json").read_text())}
        for recipe in ("first", "second")
    )
    assert after["starting model"]["metrics"] == before["detector"]["metrics"]
    assert after["detector"]["baseline"] == "starting model"
    assert (
        "Is detector better than the starting model?" in Path("second/exp/RESULTS.md").read_text()
    )


def test_fine_tuning_keeps_the_scores_of_what_nobody_heard(tmp_path, repository):
    config = load_config(DetectorConfig, repository / "egs/TEMPLATE/conf/detector/quick.yaml")
    values = {"classes": ("cat", "new"), "sample_rate": 16000, "clip_seconds": 1, "corpus": "x"}
    detector = Pipeline(Description(**values, detector=config), for_training=True).detector
    features = detector.front_end(torch.randn(1, 1, 16000, generator=torch.manual_seed(0)))
    write_store(tmp_path, ["a"], lambda rows: features.numpy()[rows])
    spans = [("a", 0, 0.128, "cat", True), ("a", 0.128, 0.32, "cat", False)]
    verdicts = pd.DataFrame(spans, columns=list(COLUMNS["verdicts"]))
    clips = FeatureSet({"a": 1}, Store(tmp_path), verdicts=verdicts)
    task = MeanTeacher(detector, [clips], [], 0, torch.device("cpu"))
    # Frames last 64 ms. The columns are two classes present, then the two unknown.
    heard = 2 * [[1, 0, 0, 1]] + 3 * [[0, 0, 0, 1]]
    assert task.targets["reviewed"][0, :7].tolist() == heard + 2 * [[0, 0, 1, 1]]

    task.keep_unheard_scores(["cat"], torch.device("cpu"))
    scores = detector.eval()(detector.scaler(features)).frames[0, 5:, 0].tolist()
    assert task.targets["reviewed"][0, :5].tolist() == heard
    kept = np.array([[score, 0, 0, 1] for score in scores])
    assert task.targets["reviewed"][0, 5:] == pytest.approx(kept, abs=0.01)


def gradient_signs(targets):
    frames = torch.full((len(targets), targets.size(1), 2), 0.5, requires_grad=True)
    student = Prediction(frames=frames, clips=frames.mean(1))
    mean_teacher_losses(student, student, {"reviewed": targets}, 0)["reviewed"].backward()
    return (-frames.grad).sign().tolist()


def test_only_what_was_heard_moves_the_scores():
    # Two clips of three frames. The columns are two classes present, then the two unknown.
    accepted, rejected, unheard = [1.0, 0, 0, 1], [0.0, 0, 0, 1], [0.0, 0, 1, 1]
    targets = torch.tensor([[accepted, rejected, rejected], [unheard, unheard, rejected]])
    assert gradient_signs(targets) == [[[1, 0], [-1, 0], [-1, 0]], [[0, 0], [0, 0], [-1, 0]]]
    # Under another clip, a sound stays present, but is absent only if it is absent from both.
    _, (overlaid,) = augmentation.overlay(torch.zeros(2, 1, 3, 4), [targets], torch.tensor([1, 0]))
    assert gradient_signs(overlaid) == 2 * [[[1, 0], [0, 0], [-1, 0]]]
