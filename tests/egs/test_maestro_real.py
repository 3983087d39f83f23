"""egs/maestro_real, on generated audio in the corpus's published layout."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

import sedsep
from sedsep.cli.main import main
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.prepared import Corpus
from sedsep.detection.clips import Clips

from .conftest import Recipe

FOLD = {
    "train": ["cafe_restaurant/cafe_restaurant_00", "city_center/city_center_06"],
    "val": ["city_center/city_center_02"],
    "test": ["cafe_restaurant/cafe_restaurant_04"],
}
SECONDS, RATE = 24.5, 44100
TINY = "training.max_steps=2 training.validations=1 batch.strong=2 features.hop=1024"
CLASSES = ("door opens/closes", "people talking")


def soft_value(label, second):
    """People talk from 8 to 13 s. No annotator is ever sure of a door."""
    if label == "people talking":
        return 0.9 if 8 <= second < 13 else 0.1
    return 0.3


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    root, random = tmp_path / "MAESTRO Real", np.random.default_rng(0)
    times = np.arange(round(SECONDS * RATE)) / RATE
    rows = [f"{n}\t{n + 1}\t{c}\t{soft_value(c, n)}\n" for n in range(26) for c in CLASSES]
    for split, names in FOLD.items():
        texts = {f"development_folds/fold2_{split}.csv": "\n".join(["filename", *names, ""])}
        for name in names:
            texts[f"development_annotation/soft_labels_{name}.txt"] = "".join(rows)
            voice = np.sin(2 * np.pi * random.uniform(300, 900) * times) * (abs(times - 10.5) < 2.5)
            audio = root / f"development_audio/{name}.wav"
            audio.parent.mkdir(parents=True, exist_ok=True)
            stereo = 0.1 * voice[:, None] + random.uniform(-0.1, 0.1, (len(times), 2))
            soundfile.write(audio, stereo, RATE)
        for path, text in texts.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
    monkeypatch.setenv("MAESTRO_REAL", str(root))
    monkeypatch.setenv("MAESTRO_FOLD", "2")
    return root


@pytest.fixture
def targets(monkeypatch):
    """Collects the values that training takes as its targets."""
    seen, original = set(), Clips.targets

    def watched(self, detector):
        values = original(self, detector)
        seen.update(np.unique(values).astype(float).round(3))
        return values

    monkeypatch.setattr(Clips, "targets", watched)
    return seen


def test_an_official_fold_is_prepared_trained_on_and_scored(corpus, repository, tmp_path, targets):
    recipe = Recipe(repository / "egs/maestro_real", tmp_path / "work")
    recipe.run("--detector-args", TINY)
    assert targets >= {0.1, 0.3, 0.9}

    assert Corpus.read(recipe.workdir / "data").classes == CLASSES
    train, test = (DataSet.load(recipe.workdir / "data" / name) for name in ("train", "test"))
    assert set(train.origins["recording"]) == {"cafe_restaurant_00.wav", "city_center_06.wav"}
    assert set(train.soft_events["confidence"]) == {0.1, 0.3, 0.9}
    assert list(test.clips["duration"]) == [10, 10, 4.5]
    assert test.events.to_numpy().tolist() == [
        ["cafe_restaurant_04.wav@0", 8, 10, "people talking"],
        ["cafe_restaurant_04.wav@10", 0, 3, "people talking"],
    ]
    assert "maestro_real" in json.dumps(recipe.results)
    assert list(recipe.models) == ["detector.safetensors"]


def test_the_scripts_sets_train_a_detector_by_themselves(corpus, repository, tmp_path, command):
    recipe, data = repository / "egs/maestro_real", tmp_path / "sets"
    subprocess.run(["local/data.sh", data], cwd=recipe, check=True)
    options = ["--config", recipe / "conf/detector/quick.yaml", "--detector-args", TINY]
    sets = ["--train", data / "train", "--valid", data / "validation", "--sample-rate", 16000]
    command("train-detector", *options, *sets, "--output", tmp_path / "out")
    assert tuple(sedsep.load(tmp_path / "out/model.safetensors").classes) == CLASSES


def test_a_missing_part_of_the_corpus_is_named(corpus, repository, tmp_path, capfd):
    shutil.rmtree(corpus / "development_folds")
    options = [f"--recipe-dir={repository / 'egs/maestro_real'}", f"--workdir={tmp_path / 'work'}"]
    assert main(["prepare", *options]) == 1
    assert "fold2_train.csv: no such file" in capfd.readouterr().err
