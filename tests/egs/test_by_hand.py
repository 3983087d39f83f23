"""Each stage's command, outside any recipe."""

import json
import shlex
import shutil

import pytest

import sedsep
from sedsep.features.store import Store


@pytest.fixture
def here(finished, tmp_path, monkeypatch):
    """A folder with the recipe's configurations and sets, and nothing else of it."""
    shutil.copytree(finished.folder / "conf", tmp_path / "conf")
    shutil.copytree(finished.workdir / "data", tmp_path / "data", ignore=lambda *_: ["local"])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_stages_by_hand_give_the_recipes_model(here, finished, command):
    detector = "--model det/model.safetensors --separator sep/model.safetensors"
    for line in [
        "train-separator --config conf/separator/quick.yaml --train data/dry_train "
        "--valid data/dry_validation --output sep --ngpu 0",
        "train-detector --config conf/detector/quick.yaml --output det --ngpu 0 "
        "--train data/strong data/unlabelled --train data/weak --valid data/validation",
        f"tune {detector} --valid data/validation --output tuned",
        f"pack {detector} --tuning tuned --output packed",
        "report --model packed/model.safetensors --test data/eval data/dry_eval --output report",
    ]:
        command(*line.split())
    packed = (here / "packed/model.safetensors").read_bytes()
    assert packed == finished.models["fused.safetensors"]
    rows = json.loads((here / "report/results.json").read_text())
    expected = [finished.results[0], finished.results[2]]
    assert [row["metrics"] for row in rows[:2]] == [row["metrics"] for row in expected]


def test_a_jobs_log_shows_commands_that_work_when_typed(finished, tmp_path, command):
    log = max(finished.workdir.glob("exp/log/extract_*.1.log"), key=lambda log: log.stat().st_size)
    lines = [shlex.split(line) for line in log.read_text().splitlines() if line[:2] == "$ "]
    words = next(words[2:] for words in lines if words[4].endswith("eval"))
    stored = words[words.index("--output") + 1]
    command(*words, "--output", tmp_path, "--jobs", 1)
    assert (Store(tmp_path).read(range(6)) == Store(type(tmp_path)(stored)).read(range(6))).all()


def test_an_output_that_holds_another_experiment_is_not_resumed(here, command):
    words = "train-detector --config conf/detector/quick.yaml --train data/strong --output det"
    words = [*words.split(), "--detector-args"]
    assert "Step 4 of 4" in command(*words, "training.epochs=1")
    assert "Already trained" in command(*words, "training.epochs=1")
    assert "Step 4 of 4" in command(*words, "training.epochs=1", "--retrain", "true")
    assert "configuration has changed" in command(*words, "training.epochs=1 keep=teacher")
    assert len(list(here.glob("det/replaced/*/model.safetensors"))) == 2


def test_early_fusion_by_hand_carries_its_separator(here, finished, command):
    separator = finished.workdir / "exp/models/separator.safetensors"
    words = "fuse --config conf/detector/quick.yaml --train data/strong --output early"
    words = [*words.split(), "--detector-args", "training.epochs=1", "--separator", separator]
    assert "needs no training" in command(*words, "--integration", "late", status=1)
    command(*words, "--integration", "early")
    assert sedsep.load(here / "early/model.safetensors").pipeline.separator


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train-detector --config conf/detector/quick.yaml --train data/dry_train", "separation"),
        ("train-detector --config conf/detector/quick.yaml --train absent", "no such folder"),
        ("train-separator --config conf/separator/quick.yaml --train data/weak", "without stems"),
        ("extract --set data/eval", "Give --config"),
        ("extract --set data/dry_eval --job 3 --jobs 2", "no job 3 of 2"),
        ("extract --set data/dry_eval --job one", "valid integer"),
    ],
)
def test_a_wrong_input_is_named(here, command, line, message):
    assert message in command(*line.split(), "--output", "out", status=1)
