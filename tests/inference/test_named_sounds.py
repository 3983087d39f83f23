import io
import json
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import soundfile

import sedsep
from sedsep.cli.main import main
from sedsep.config import read_yaml
from sedsep.inference.separating import class_shares
from sedsep.inference.source_files import SourceFolders, file_names

BY_CLASS = [
    {"takes": ["foreground"], "by": "class", "kept": True},
    {"takes": ["background", "other"]},
]
EVENTS = [(0.3, 5.5, "low"), (2.4, 4.2, "high")]


def run(*words):
    return main(["separate", *map(str, words)])


def error_db(estimate, reference):
    return 10 * np.log10(np.sum((estimate - reference) ** 2) / np.sum(reference**2))


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def fused(make_model):
    return make_model("detector", "separator", integration="late", late_fusion={})


@pytest.fixture
def named(repository):
    named = read_yaml(repository / "egs/TEMPLATE/conf/separator/named.yaml")
    named["network"] |= {"channels": [2, 2, 2], "hidden": 2, "bands": 16}
    return named | {"compression": None, "loss": {}}


@pytest.fixture
def knows_classes(make_model, named):
    return make_model("separator", separator=named)


@pytest.mark.parametrize("rate", [8000, 22050])
@pytest.mark.parametrize("kind", ["class-agnostic", "a slot for each class"])
def test_a_class_is_separated_by_name(make_model, fused, tones, kind, rate):
    by_slot = make_model("separator", separator={"task": BY_CLASS})
    model = sedsep.load(fused if kind == "class-agnostic" else by_slot)
    low, high = (tones([event], 6, rate) for event in EVENTS)
    sounds = model.separate(low + high, rate, classes=["High", "middle"])
    assert error_db(sounds[0], high) < -20 and error_db(sounds[2], low) < -20
    assert sounds[1].std() < 0.01 * high.std()
    np.testing.assert_allclose(sounds.sum(0), low + high, atol=1e-5)


@pytest.mark.parametrize("samples", [1, 16000, 50001])
def test_a_separator_that_knows_the_classes_takes_any_length(knows_classes, samples):
    audio = np.random.default_rng(0).uniform(-1, 1, samples).astype(np.float32)
    model = sedsep.load(knows_classes)
    every = model.separate(audio, 8000)
    high, rest = model.separate(audio, 8000, classes="high")
    np.testing.assert_allclose([every.sum(0), high + rest], [audio, audio], atol=1e-5)
    np.testing.assert_allclose(high, every[2], atol=1e-5)
    assert not model.separate(0 * audio, 8000).any()


def test_files_are_named_after_the_classes(fused, knows_classes, record, tones, tmp_path, capsys):
    record("in/a.wav", EVENTS, 6)
    assert run(fused, "in", "--class", "high", "--output", "out") == 0
    assert [line.split("\t")[:3] for line in capsys.readouterr().out.splitlines()[1:]] == [
        ["a.wav", "out/a/high.wav", "high"],
        ["a.wav", "out/a/rest.wav", ""],
    ]
    high, rest = (soundfile.read(f"out/a/{name}.wav")[0] for name in ("high", "rest"))
    assert error_db(high, tones(EVENTS[1:], 6)) < -20
    np.testing.assert_allclose(high + rest, soundfile.read("in/a.wav")[0], atol=1e-5)
    assert run(knows_classes, "in", "--output", "all") == 0
    names = {path.stem for path in tmp_path.glob("all/a/*.wav")}
    assert names == {"low", "middle", "high", "rest"}


def test_the_table_gives_each_named_sounds_level(fused, record, tones, capsys):
    record("in/a.wav", EVENTS, 6)
    record("in/silence.wav", [], 2)
    arguments = fused, "in", "--class", "high", "--class", "middle", "--output", "out"
    assert run(*arguments) == 0
    printed = capsys.readouterr().out
    high, middle, _, *silent = pd.read_csv(io.StringIO(printed), sep="\t")["level_db"]
    share = np.sum(tones(EVENTS[1:], 6) ** 2) / np.sum(tones(EVENTS, 6) ** 2)
    assert high == pytest.approx(10 * np.log10(share), abs=0.5)
    assert middle < -40 and silent[:2] == [-80, -80]
    assert run(*arguments) == 0
    assert capsys.readouterr().out == printed


def test_earlier_classes_are_kept_and_not_taken_for_inputs(fused, record, tones, tmp_path):
    record("in/a.wav", EVENTS, 6)
    for label in ("high", "low", "middle", "high"):
        assert run(fused, "in", "--class", label, "--output", "in") == 0
    names = {path.stem for path in tmp_path.glob("in/**/*.wav")}
    assert names == {"a", "high", "low", "middle", "rest"}
    assert error_db(soundfile.read("in/a/rest.wav")[0], tones(EVENTS[:1], 6)) < -20
    assert json.loads((tmp_path / "in/a/sources.json").read_text())["classes"] == {
        "high.wav": ["high"],
        "rest.wav": [],
    }


def test_a_true_stem_is_not_replaced(fused, record, capsys):
    record("in/a.wav", EVENTS, 6)
    stem = record("stems/a/high.wav")
    before = stem.read_bytes()
    assert run(fused, "in", "--class", "high", "--output", "stems") == 1
    assert "sedsep did not write it" in capsys.readouterr().err
    assert stem.read_bytes() == before


def test_a_run_that_is_interrupted_after_its_files_appear_resumes(fused, record, monkeypatch):
    record("in/a.wav", EVENTS, 6)
    with monkeypatch.context() as patch:
        patch.setattr(SourceFolders, "_shares", Mock(side_effect=KeyboardInterrupt))
        assert run(fused, "in", "--class", "high", "--output", "out") == 130
    assert run(fused, "in", "--class", "high", "--output", "out") == 0


def test_sounds_of_two_recordings_with_one_name_are_not_mixed(fused, record, tmp_path):
    record("north/a.wav", EVENTS, 6)
    record("south/a.wav", EVENTS[1:], 6)
    assert run(fused, "north", "--class", "low", "--output", "out") == 0
    assert run(fused, "south", "--class", "high", "--output", "out") == 0
    assert {path.stem for path in tmp_path.glob("out/a/*.wav")} == {"high", "rest"}


def test_reporting_fewer_classes_does_not_change_a_classs_sound(fused, tones, monkeypatch):
    # The two tones then stay in one source, which their classes share.
    monkeypatch.setattr("tests.inference.conftest.BAND_EDGES", [2000, 2200])
    audio = tones([(1, 3, "low"), (1, 3, "middle")], 6)
    models = sedsep.load(fused), sedsep.load(fused, classes=["low"])
    of_all, of_one = (model.separate(audio, 8000, classes="low") for model in models)
    np.testing.assert_allclose(of_one, of_all, atol=1e-5)


def test_an_event_belongs_to_the_source_of_its_class(make_model, named, tones):
    path = make_model("detector", "separator", separator=named, integration="late")
    model, audio = sedsep.load(path, classes=["low", "high"]), tones(EVENTS, 6)
    sources, events = model.separate_and_detect(audio, 8000)
    np.testing.assert_array_equal(sources, model.separate(audio, 8000))
    assert events[["source", "event_label"]].values.tolist() == [[1, "low"], [2, "high"]]


def test_what_cannot_be_separated_by_name_is_refused(fused, separator, record, tmp_path, capsys):
    record("in/a.wav")
    before = record("in/a/low.wav").read_bytes()
    for model, label, output, message in [
        (fused, "hihg", "out", "Did you mean 'high'?"),
        (separator, "high", "out", "does not know the classes"),
        (fused, "low", "in", "is an input"),
    ]:
        assert run(model, "in", "--class", label, "--output", output) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists() and (tmp_path / "in/a/low.wav").read_bytes() == before


def test_any_class_gets_a_file_of_its_own():
    classes = ["Dog", "dog", "rest", "../up", "a/b", "a:b", "source1", "é" * 200]
    assert list(file_names(classes).values()) == [
        f"{stem}.wav"
        for stem in ("Dog", "dog_2", "rest_2", "_._up", "a_b", "a_b_2", "_source1", "é" * 75)
    ]


def test_leakage_is_not_listed_but_a_quiet_event_is():
    energies = np.zeros((4, 10))
    energies[:, 0], energies[2, 5] = [88, 6, 1, 4], 1
    events = pd.DataFrame({"source": [1, 2, 3, 4, 3], "onset": [0, 0, 0, 0, 5]})
    events = events.assign(offset=events.onset + 1, event_label="beep")
    assert class_shares(events, energies, 1.0) == [{"beep": 0.88}, {}, {"beep": 0.02}, {}]
