"""A separator that knows the classes, trained from each kind of data."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import sedsep
from sedsep.cli.main import main
from sedsep.features.store import Store
from sedsep.recipe.pack import pack

RATE = 8000
HERTZ = {"low": 300, "high": 2800}
SMALL = (
    "stft.window=256 stft.hop=128 network.bands=16 network.channels=[8,8,8] network.hidden=8 "
    "batch.clips=4 training.min_steps=60 training.max_steps=60 training.validations=1 "
    "training.learning_rate=0.04 fresh.reuse=2 remix.reuse=2"
)
CROWDED = "  crowded: {kind: strong, uses: [test], split: eval, clips: 5, stems: true}\n"


def tone(label, onset, offset):
    seconds = np.arange(2 * RATE) / RATE
    envelope = (np.minimum(seconds - onset, offset - seconds) / 0.01).clip(0, 1)
    return 0.2 * envelope * np.sin(2 * np.pi * HERTZ[label] * seconds)


def noise(seed):
    return np.random.default_rng(seed).normal(0, 0.01, 2 * RATE)


def assert_separates(path):
    low, high = tone("low", 0.4, 1.0), tone("high", 0.7, 1.3)
    sounds = sedsep.load(path).separate(low + high + noise(99), RATE, classes=list(HERTZ))
    for found, true, other in (sounds[0], low, high), (sounds[1], high, low):
        assert found @ true > 0.3 * (true @ true) and found @ true > 3 * (found @ other)


@pytest.fixture(autouse=True)
def small_stock(monkeypatch):
    monkeypatch.setattr("sedsep.training.dynamic_mixing.STOCK_SCENES", (8, 30))


def test_from_a_soundbank_with_fusion_and_the_bound(finished, tmp_path):
    folder = shutil.copytree(finished.folder, tmp_path / "recipe")
    (tmp_path / "sounds").symlink_to(finished.folder.parent / "sounds")
    with (folder / "conf/recipe.yaml").open("a") as file:
        file.write(CROWDED)
    recipe = replace(finished.copied_to(tmp_path / "work"), folder=folder)
    # A work directory that was mixed before there was a crowded set is still used.
    assert "Step " not in recipe.stage(6)
    keys = f"{SMALL} fresh.scene.pitch=0 fresh.scene.variation=off"
    output = recipe.run("--stage", 2, "--separator-config", "named", "--separator-args", keys)
    assert "learns the classes from the soundbank" in output
    assert ", eval (" in output.partition("Detection: ")[2].splitlines()[0]  # Still the headline.
    assert_separates(recipe.workdir / "exp/models/separator.safetensors")
    rows = {row["system"]: row["metrics"] for row in recipe.results if row["set"] == "crowded"}
    assert rows["separator"]["named_si_snri"] > 3 and rows["separator"]["absent_level"] < -10
    assert "collar_f1" in rows["detector on true stems (bound)"]
    # What the report scored is what a packed model computes.
    (detector,), (separator,) = (
        [recipe.workdir / "exp" / row["experiments"][0] / "model.safetensors"]
        for name in ("detector", "separator")
        for row in recipe.results
        if (row["system"], row["set"]) == (name, "crowded")
    )
    model = sedsep.load(pack(detector, tmp_path / "packed", separator))
    stores = map(Store, recipe.workdir.glob("dump/scores/crowded_*/"))
    (stored,) = (store.read([0])[0] for store in stores if store.shape[1] == 2)
    (clip,) = recipe.workdir.glob("data/local/crowded_*/crowded_000000.flac")
    np.testing.assert_allclose(
        model.scores(clip, raw=True)[model.classes], stored.mean(0), atol=0.05
    )


@pytest.mark.parametrize("data", ["stems", "the labelled recordings"])
def test_from_users_own_audio(command, tmp_path, data):
    labels, onsets = ["filename\tonset\toffset\tevent_label"], np.random.default_rng(0).uniform
    for take in range(10):
        spans = {"low": onsets(0.1, 0.3), "high": onsets(1.1, 1.3)}
        stems = {label: tone(label, onset, onset + 0.5) for label, onset in spans.items()}
        stems[f"room{take}"] = noise(take)
        labels += [f"{take}.wav\t{onset}\t{onset + 0.5}\t{label}" for label, onset in spans.items()]
        files = {f"{take}/{name}": stem for name, stem in stems.items()}
        for name, audio in (files if data == "stems" else {take: sum(stems.values())}).items():
            (path := tmp_path / f"audio/{name}.wav").parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, audio, RATE)
    (tmp_path / "labels.tsv").write_text("\n".join(labels))
    given = ["--stems"] if data == "stems" else ["--labels", tmp_path / "labels.tsv", "--audio"]
    recipe = tmp_path / "recipe"
    command("new-recipe", recipe, *given, tmp_path / "audio", "--sample-rate", RATE)
    keys = f"{SMALL} remix.pitch=0"
    options = "--separator-config", "named", "--separator-args", keys, "--stop-stage", 4
    output = command("run", "--recipe-dir", recipe, "--nj", 1, "--ngpu", 0, *options)
    assert f"learns the classes from {data}" in output
    (model,) = recipe.glob("exp/separator_named_*/model.safetensors")
    assert sedsep.load(model).classes == ["high", "low"]
    assert_separates(model)


def write_stems(folder, names):
    """Ten takes, each with a noise and with a tone that is named by `names` in turn."""
    for take in range(10):
        (folder / str(take)).mkdir(parents=True)
        soundfile.write(folder / f"{take}/room{take}.wav", noise(take), RATE)
        path = folder / f"{take}/{names[take % len(names)]}.wav"
        soundfile.write(path, tone("low", 0.1 * take, 0.1 * take + 0.5), RATE)
    return folder


def test_stems_that_are_spelt_in_two_ways_are_refused(command, tmp_path, capsys):
    recipe, stems = tmp_path / "recipe", write_stems(tmp_path / "stems", ["Dog", "dog"])
    command("new-recipe", recipe, "--stems", stems, "--sample-rate", RATE)
    options = "--recipe-dir", str(recipe), "--nj", "1", "--separator-config", "named"
    assert main(["obtain", *options, "--then", "prepare", "mix", "extract"]) == 1
    assert re.search("sedsep extract: .*'Dog' and 'dog' differ only", capsys.readouterr().err)


def test_stems_of_no_class_are_not_left_out_in_silence(command, tmp_path):
    stems, recipe = write_stems(tmp_path / "stems", ["Dog"]), tmp_path / "recipe"
    (audio := tmp_path / "audio").mkdir()
    for take in range(10):
        soundfile.write(audio / f"{take}.wav", tone("high", 1, 1.5) + noise(10 + take), RATE)
    rows = "".join(f"{take}.wav\t1\t1.5\thigh\n" for take in range(10))
    (labels := tmp_path / "labels.tsv").write_text(f"filename\tonset\toffset\tevent_label\n{rows}")
    given = "--stems", stems, "--audio", audio, "--labels", labels, "--sample-rate", RATE
    command("new-recipe", recipe, *given)
    options = "--nj", 1, "--separator-config", "named", "--stop-stage", 3
    assert "no stem has the name of a class" in command("run", "--recipe-dir", recipe, *options)
