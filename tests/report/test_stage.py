"""Stage 9 after a few steps of training, on a soundbank whose class names look like markup."""

import json
import re
import shlex

import numpy as np
import pytest
import soundfile
import yaml

import sedsep
from sedsep.cli.main import main
from sedsep.recipe import STAGES

RATE = 11025
CLASSES = ["<b>bold&", r"$\frac$|bar"]
TRAINING = {"epochs": 1, "max_steps": 2, "validations": 1}
DETECTOR = {
    "features": {"window": 512, "hop": 256, "mels": 16},
    "encoder": {"type": "strided", "channels": [4], "pooling": [[1, 2]]},
    "head": {"hidden": 4, "layers": 1},
    "batch": {"strong": 2, "weak": 1, "unlabelled": 1},
    "training": TRAINING,
}
SEPARATOR = {
    "network": {"type": "tdcn", "channels": 4, "hidden": 4, "blocks": 1, "repeats": 1},
    "batch": {"clips": 2},
    "training": TRAINING,
}
STRONG = {"kind": "strong", "clips": 6, "scene": {"reverb": False, "pitch": 0}}
DRY = {"kind": "separation", "family": "dry", "clips": 6}
SETS = {
    "train": STRONG | {"uses": ["train"], "split": "train"},
    "validation": STRONG | {"uses": ["validation", "tuning", "test"], "split": "validation"},
    "eval": STRONG | {"uses": ["test"], "split": "eval"},
    "dry_train": DRY | {"uses": ["train"], "split": "train"},
    "dry_eval": DRY | {"uses": ["test"], "split": "eval"},
}
TABLE = {
    "title": "A <table>",
    "sweep": True,
    "rows": {"_a$b$": {"detector": "quick", "separator": "quick", "integrations": ["late"]}},
}


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """Each job would spend seconds importing torch, and the official scorers have their tests."""

    def submit(cmd, log, command, jobs, **_):
        assert not any(main([*command[3:-1], str(job + 1)]) for job in range(jobs))

    monkeypatch.setattr("sedsep.recipe.launch.submit", submit)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("sedsep.scoring.official.available", lambda: False)


def make_recipe(folder, classes=CLASSES, tasks=("detection", "separation"), sets=tuple(SETS)):
    random, seconds = np.random.default_rng(0), np.arange(RATE // 2) / RATE
    for split in ("train", "validation", "eval"):
        for name in classes:
            path = folder / "bank" / split / name / "a.wav"
            path.parent.mkdir(parents=True)
            soundfile.write(path, 0.3 * np.sin(random.uniform(2000, 20000) * seconds), RATE)
    recipe = {"tasks": list(tasks), "sample_rate": RATE, "clip_seconds": 2, "soundbank": "bank"}
    files = {
        "recipe": recipe | {"mixed_sets": {name: SETS[name] for name in sets}},
        "detector/quick": DETECTOR,
        "separator/quick": SEPARATOR,
        "tables/mine": TABLE,
    }
    for name, values in files.items():
        path = folder / "conf" / f"{name}.yaml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(values))
    return folder


def run_stages(recipe, *options, first=0):
    for command in list(STAGES)[first:10]:
        assert main([command, "--recipe-dir", str(recipe), "--ngpu", "0", *options]) == 0
    exp = recipe / "exp"
    rows = json.loads((exp / "results.json").read_text())
    return rows, (exp / "RESULTS.md").read_text(), (exp / "report.html").read_text()


def test_a_table_with_a_sweep_and_then_a_plain_run(tmp_path, capsys):
    recipe = make_recipe(tmp_path / "it's a recipe")
    rows, results, page = run_stages(recipe, "--table", "mine", "--repeats", "2")
    exp, printed = recipe / "exp", capsys.readouterr().out
    assert "(untuned)" in printed and "the tuning set itself" in printed and "±" in printed
    assert max(map(len, printed.splitlines())) <= 100
    assert "<b>bold" not in page + results and "&lt;b&gt;bold&amp;" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert page.count("<audio") == 6 * 5
    script, *options = shlex.split(results.splitlines()[-1])
    assert script == str(recipe / "run.sh")
    assert dict(zip(options[::2], options[1::2], strict=True)) == {
        "--table": "mine",
        "--repeats": "2",
        "--ngpu": "0",
        "--soundbank": str(recipe / "bank"),
    }

    sweep = json.loads((exp / "sweep.json").read_text())
    assert {row["set"] for row in sweep} == {"validation"}
    start = next(row for row in sweep if row["p"] == row["q"] == 1)
    untuned = [row for row in rows if row["set"] == "validation"][-1]
    assert untuned["system"] == "_a$b$ + late fusion (untuned)"
    assert start["metrics"].items() <= untuned["metrics"].items()
    assert start["intervals"].items() <= untuned["intervals"].items()

    assert any(row["metrics"]["segment_f1"] for row in rows[1:])
    for row in rows[1:]:
        folder = exp / "detections" / row["set"]
        given = ["--reference", folder / "reference.tsv", "--durations", folder / "durations.tsv"]
        for path, metrics in zip(row["detections"], row["runs"], strict=True):
            assert main(["score", "--json", *map(str, [*given, "--detections", exp / path])]) == 0
            rescored = json.loads(capsys.readouterr().out)
            for key in ("collar_f1", "segment_f1", "intersection_f1"):
                assert rescored[key] == pytest.approx(metrics[key])

    rows, *_ = run_stages(recipe, first=9)
    assert "(untuned)" not in capsys.readouterr().out
    written = {path.relative_to(exp).as_posix() for path in exp.glob("detections/*/[0-9]*")}
    assert written == {path for row in rows for path in row.get("detections", [])}
    assert not list(exp.glob("sweep.*"))
    assert (exp / "results" / "mine" / "sweep.png").exists()


def test_a_recipes_scoring_reaches_training_tuning_and_the_report(tmp_path):
    recipe = make_recipe(tmp_path, tasks=["detection"], sets=["train", "validation", "eval"])
    file, options = recipe / "conf/recipe.yaml", ("--detector-args", "select_by=[frame_map]")
    keys = yaml.safe_load(file.read_text())

    def run_with(headline, first):
        scoring = {"collar": 0.06, "match": "centres", "headline": [headline]}
        file.write_text(yaml.safe_dump(keys | {"scoring": scoring}))
        return run_stages(recipe, *options, first=first)

    run_with("collar_f1", first=0)
    rows, results, _ = run_with("frame_error", first=8)
    assert "| System | Frame error |" in results and "centre is within 0.06 s" in results
    (experiment,) = recipe.glob("exp/detector_*")
    assert yaml.safe_load((experiment / "config.yaml").read_text())["scoring"]["collar"] == 0.06
    assert "frame_map" in (experiment / "history.json").read_text()
    tuned = next(row for row in rows if row["set"] == "validation" and row["tuned_on"])
    reached = [json.loads(path.read_text()) for path in recipe.glob("exp/tuning/*/choices.json")]
    assert pytest.approx(1 - tuned["metrics"]["frame_error"]) in [c["objective"] for c in reached]


def test_one_class_without_a_tuning_set_or_its_audio(tmp_path, caplog):
    recipe = make_recipe(tmp_path, CLASSES[:1], ["detection"], ["train", "eval"])
    rows, results, page = run_stages(recipe)
    assert [row["tuned_on"] for row in rows] == [None]
    assert "There is no tuning set" in results and "takes the reference extra" in results
    assert page.count("<audio") == 4

    for path in list((recipe / "data").rglob("*.wav")) + list((recipe / "data").rglob("*.flac")):
        path.unlink()
    again, _, page = run_stages(recipe, first=9)
    assert again == rows and "<audio" not in page
    assert "no such file" in caplog.text


@pytest.mark.parametrize("tasks", [["separation"], ["detection", "separation"]])
def test_without_a_detection_test_set(tmp_path, capsys, tasks):
    recipe = make_recipe(tmp_path, tasks=tasks, sets=["train", "dry_train", "dry_eval"])
    rows, results, page = run_stages(recipe)
    assert [row["system"] for row in rows] == ["separator"]
    assert "MSi" in capsys.readouterr().out and "## Detection" not in results
    assert "Separated clips" in page
    assert not (recipe / "exp" / "detections").exists()


def test_a_goal_reaches_the_report_and_the_model_file(tmp_path):
    recipe = make_recipe(tmp_path, CLASSES, ["detection"], ["train", "validation"])
    goal = {"precision": 0.99, "threshold": {CLASSES[1]: 1}}
    with (recipe / "conf" / "recipe.yaml").open("a") as file:
        yaml.safe_dump({"scoring": {"goal": goal}}, file)
    rows, results, page = run_stages(recipe)
    assert results.count("The goal is out of reach") == 1
    assert "Precision against recall of &lt;b&gt;bold&amp;" in page
    assert CLASSES[1] not in (recipe / "exp" / rows[0]["detections"][0]).read_text()
    assert main([list(STAGES)[10], "--recipe-dir", str(recipe)]) == 0
    model = sedsep.load(recipe / "exp/models/detector.safetensors")
    packed = model.pipeline.postprocessing
    assert len(packed.curves) == 2 and packed.cutoffs[model.classes.index(CLASSES[1])] == 1
