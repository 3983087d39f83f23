"""Each stage's command, outside any recipe."""

import json
import shlex
import shutil

import pytest

import sedsep
from sedsep.features.store import Store

from ..own_data import record, write_events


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
        ("train-detector --config quick --train data/strong --valid data/strong", "also trained"),
        ("extract --set data/eval", "Give --config"),
        ("extract --set data/dry_eval --job 3 --jobs 2", "no job 3 of 2"),
        ("extract --set data/dry_eval --clip-seconds 1e6", "0.05 to 600"),
        ("extract --set data/dry_eval --clip-seconds 1e-6", "0.05 to 600"),
        ("extract --set data/dry_eval --clip-seconds 600 --sample-rate 96000", "33,554,432"),
        ("mix --config c --soundbank s --clip-seconds 1 --sample-rate 0", "1,000 to 768,000"),
        ("extract --set data/dry_eval --job one", "valid integer"),
    ],
)
def test_a_wrong_input_is_named(here, command, line, message):
    assert message in command(*line.split(), "--output", "out", status=1)


def write_set(folder, label, rates=(16000, 16000)):
    names = [f"{folder.name} {index}.wav" for index in range(len(rates))]
    for name, rate in zip(names, rates, strict=True):
        record(folder / name, 1, rate)
    (folder / "clips.tsv").write_text("\n".join(["path", *names]))
    write_events(folder / "events.tsv", [(name, 0.2, 0.6, label) for name in names])
    return folder


def test_files_that_do_not_belong_together_are_refused(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    train = write_set(tmp_path / "my train", "owl", rates=(8000, 16000, 16000))
    valid, foxes = write_set(tmp_path / "valid", "owl"), write_set(tmp_path / "foxes", "fox")
    keys = "training.min_steps=0 training.max_steps=1 batch.strong=2 head.hidden=4"
    training = "train-detector", "--config", "quick", "--train", train, "--detector-args", keys
    model = "--model", "det/model.safetensors"
    command(*training, "--output", "det")
    assert sedsep.load(model[1]).sample_rate == 16000

    packing = "pack", *model, "--tuning", "tuned", "--output", "packed"
    assert "Wrote tuned" in command("tune", *model, "--valid", valid, "--output", "tuned")
    command(*packing)
    command(*training, "--output", "det", "--seed", 1)
    assert "tuned for another" in command(*packing, status=1)

    for name, option in ("tune", "--valid"), ("report", "--test"):
        assert "knows only owl" in command(name, *model, option, foxes, "--output", "x", status=1)
    copy = shutil.copytree(train, tmp_path / "test")
    message = command("report", *model, "--test", valid, copy, "--output", "x", status=1)
    assert "was trained on" in message and "my train 1.wav" in message and "valid 0" not in message


def test_extract_takes_a_preset(tmp_path, command):
    clips = write_set(tmp_path / "train", "owl")
    command("extract", "--set", clips, "--config", "quick", "--output", tmp_path / "mels")
    assert Store(tmp_path / "mels").read(range(2)).shape[-1] == 64


def test_mixing_does_not_replace_a_users_set(tmp_path, command):
    mine = write_set(tmp_path / "mine", "owl")
    labels = (mine / "events.tsv").read_text()
    for index in range(3):
        record(tmp_path / "sounds" / "owl" / f"{index}.wav", 0.5)
    (tmp_path / "set.yaml").write_text("{kind: strong, uses: [train], split: train, clips: 1}")
    words = "mix", "--config", tmp_path / "set.yaml", "--soundbank", tmp_path / "sounds"
    words += "--sample-rate", 8000, "--clip-seconds", 1, "--output"
    assert "holds another set" in command(*words, mine, status=1)
    assert (mine / "events.tsv").read_text() == labels
    for _ in range(2):
        command(*words, tmp_path / "mixed")
