from pathlib import Path

import pytest

from sedsep.cli.main import main
from sedsep.config import load_config
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.corpora.validation_report import ValidationReport
from sedsep.recipe.config import RecipeConfig

from ..own_data import record

OPTIONS = [
    *("--column", "filename=nest", "--column", "event_label=Who sang", "--column", "folder="),
    *("--class", "owl", "--min-confidence", "0", "--skip-missing-audio"),
]


@pytest.fixture(autouse=True)
def _labelled_audio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "audio" / "a.wav", 1, 16000)
    Path("labels.csv").write_text(
        "nest,start,end,Who sang,prob\na,0.1,0.3,owl,0.2\na,0.5,0.7,fox,1\nlost,0,1,owl,1\n"
    )


def test_a_new_recipe_keeps_the_options():
    assert main(["new-recipe", "new", "--audio=audio", "--labels=labels.csv", *OPTIONS]) == 0
    config = load_config(RecipeConfig, Path("new/conf/recipe.yaml")).recordings
    corpus = OwnCorpus(config, ValidationReport())
    assert corpus.recordings.events.to_numpy().tolist() == [["a.wav", 0.1, 0.3, "owl"]]
    assert not corpus.report.fatal
    assert "missing recordings: lost" in corpus.report.warnings[0]


def test_a_mistyped_class_writes_no_recipe(capsys):
    arguments = ["new-recipe", "new", "--audio=audio", "--labels=labels.csv", *OPTIONS]
    assert main([*arguments, "--class=Fox"]) == 1
    assert "no such class. They have fox, owl" in capsys.readouterr().err
    assert not Path("new").exists()


def test_convert_labels_takes_the_options(capsys):
    assert main(["convert-labels", "labels.csv", "out.tsv", *OPTIONS]) == 1
    assert "--durations" in capsys.readouterr().err
    assert main(["convert-labels", "labels.csv", "out.tsv", "--durations=audio", *OPTIONS]) == 0
    assert Path("out.tsv").read_text().splitlines()[1:] == ["a\t0.1\t0.3\towl"]


def test_an_unknown_role_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["convert-labels", "labels.csv", "out.tsv", "--column", "Who sang=event_label"])
    assert "ROLE is one of filename" in capsys.readouterr().err
