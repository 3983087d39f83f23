"""Which dynamic mixing a run gets, and the one line that says so."""

import shutil
from dataclasses import replace

import numpy as np
import soundfile
import torch
from safetensors.torch import load_file

import sedsep
from sedsep.recipe.options import Options
from sedsep.recipe.plan import Plan
from sedsep.recipe.run import Run

SHORT = "training.min_steps=3 training.max_steps=3 training.validations=1"


def lines_on_mixing(text):
    return [line for line in text.splitlines() if "dynamic mixing" in line.lower()]


def test_remixing_changes_the_training_and_one_line_says_so(tiny, tmp_path):
    recipe, config = tiny.in_folder(tmp_path / "work"), tiny.folder / "conf/detector/quick.yaml"
    assert not lines_on_mixing(recipe.run("--stop-stage", 2))
    sets = [recipe.workdir / "data" / name for name in ("strong", "weak")]
    weights = {}
    for switch, said in ("on", "Dynamic mixing: the training"), ("off", "No dynamic mixing: "):
        keys = f"{SHORT} fresh=off remix={switch} batch.strong=4"
        model = sedsep.train_detector(
            config, sets, output=tmp_path / switch, detector_args=keys, dump=tmp_path / "dump"
        )
        (line,) = lines_on_mixing(model.with_name("train.log").read_text())
        assert said in line
        weights[switch] = torch.cat([w.flatten().float() for w in load_file(model).values()])
    assert weights["on"].isfinite().all() and not torch.equal(weights["on"], weights["off"])


def test_deseds_soundbank_is_mixed_only_if_recipe_and_detector_ask(tiny, tmp_path, monkeypatch):
    root, random = tmp_path / "desed", np.random.default_rng(0)
    soundscapes = "train/synthetic20/soundscapes"
    files = [f"{soundscapes}/{clip}.wav" for clip in range(10)]
    files += ["train/soundbank/foreground/Dog/1.wav", "train/soundbank/background/sins/1.wav"]
    for path in (root / "audio" / name for name in files):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, random.uniform(-0.1, 0.1, 8000), 8000)
    rows = "".join(f"{clip}.wav\t0.2\t0.7\tCat\n" for clip in range(10))
    (table := root / f"metadata/{soundscapes}.tsv").parent.mkdir(parents=True)
    table.write_text(f"filename\tonset\toffset\tevent_label\n{rows}")
    monkeypatch.setenv("DESED", str(root))
    recipe = tiny.in_folder(tmp_path / "work")
    recipe = replace(recipe, folder=shutil.copytree(tiny.folder, tmp_path / "recipe"))
    conf = recipe.folder / "conf"
    (conf / "recipe.yaml").rename(conf / "tiny.yaml")
    keys = f"{SHORT} fresh=on batch.strong=4"
    options = "--corpus", "full", "--preset", "quick", "--detector-args", keys

    def soundbank(is_asked_for, keys):
        text = f"base: tiny.yaml\ntasks: [detection]\ndesed_soundbank: {is_asked_for}"
        (conf / "recipe.yaml").write_text(text)
        assert not lines_on_mixing("".join(recipe.stage(stage, *options) for stage in (1, 2)))
        run = Run(
            Options(
                recipe_dir=recipe.folder, workdir=recipe.workdir, preset="quick", detector_args=keys
            )
        )
        return Plan(run).systems[0].detector.step.arguments.get("soundbank")

    assert not soundbank(False, keys) and not soundbank(True, "fresh=off")
    assert soundbank(True, keys).is_file()
    for stage in 3, 6:
        recipe.stage(stage, *options)
    (log,) = recipe.workdir.glob("exp/detector_*/train.log")
    (line,) = lines_on_mixing(log.read_text())
    assert "mixed from the soundbank" in line


def test_dynamic_mixing_replaces_only_the_weak_sets_that_were_mixed(tiny, tmp_path):
    recipe, config = tiny.in_folder(tmp_path / "work"), tiny.folder / "conf/detector/quick.yaml"
    recipe.run("--stop-stage", 2)
    (own := tmp_path / "recorded").mkdir()
    soundfile.write(own / "a.wav", np.random.default_rng(0).uniform(-0.1, 0.1, 16000), 8000)
    (own / "clips.tsv").write_text("path\na.wav\n")
    (own / "tags.tsv").write_text("filename\tevent_label\na.wav\tlow\n")
    sets = [recipe.workdir / "data/strong", recipe.workdir / "data/weak", own]
    keys = f"{SHORT} fresh.replaces_weak=true"
    model = sedsep.train_detector(config, sets, output=tmp_path / "model", detector_args=keys)
    log = model.with_name("train.log").read_text()
    assert "place of the set 'weak'" in log and "place of the set 'recorded'" not in log
