"""Training from Python, and a recipe with a network of the user's own."""

import doctest
import re
import shutil

import numpy as np
import pytest
import soundfile

import sedsep
from sedsep import external


@pytest.fixture
def notebook(finished, tmp_path, monkeypatch):
    """The current folder, with the files that the docstrings' examples name."""
    shutil.copytree(finished.folder / "conf", tmp_path / "conf")
    shutil.copytree(finished.workdir / "data", tmp_path / "data", ignore=lambda *_: ["local"])
    shutil.copytree(tmp_path / "data/strong", tmp_path / "data/train")
    soundfile.write(tmp_path / "kitchen.wav", np.sin(np.arange(9000) / 4), 8000)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(external, "_trusted", {})
    return tmp_path


@pytest.mark.parametrize("name", ["train_detector", "train_separator"])
def test_the_examples_of_training(notebook, name):
    doc = getattr(sedsep, name).__doc__
    example = doctest.DocTestParser().get_doctest(doc, {"sedsep": sedsep}, name, None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)
    assert (notebook / "exp/mine/model.safetensors").is_file()


def test_a_recipe_fine_tunes_an_outside_network_only_once_it_is_trusted(
    notebook, finished, repository
):
    guide = (repository / "docs/new-network.md").read_text()
    (notebook / "local").mkdir()
    code = re.search(r"# local/conformer.py\n(.*?)```", guide, re.DOTALL)[1]
    (notebook / "local/conformer.py").write_text(code)
    short = "training.min_steps=2 training.max_steps=2 training.validations=1"
    head = "head.type=local/conformer.py head.size=8 head.blocks=1"
    path = sedsep.train_detector("quick", "data/train", detector_args=f"{short} {head} fresh=off")
    external._trusted.clear()

    recipe = finished.copied_to(notebook / "work")
    options = "--called-from", notebook, "--start-from", path, "--detector-args", short
    assert "pass --trust local/conformer.py" in recipe.stage(3, *options, status=1)
    for stage in 3, 6:
        recipe.stage(stage, *options, "--trust", "local/conformer.py")
    models = recipe.workdir.glob("exp/detector_*/model.safetensors")
    heads = {sedsep.load(model).pipeline.description.detector.head.type for model in models}
    assert heads == {"rnn", "local/conformer.py"}
