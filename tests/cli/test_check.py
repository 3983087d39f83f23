import shutil

import numpy as np
import pytest
import soundfile

from sedsep.cli.main import main

from ..own_data import record, write_events

NAMES = [f"{name}.wav" for name in "abc"]
CLEAN = [(name, 0.5, 1.5, "dog") for name in NAMES]


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        record(tmp_path / "audio" / name, 3.6)
    write_events(tmp_path / "labels.tsv", CLEAN)
    assert main(["new-recipe", "recipe", "--audio", "audio", "--labels", "labels.tsv"]) == 0
    return tmp_path / "recipe"


def test_every_problem_is_told_at_once_and_stops_stage_1(recipe, tmp_path, capsys):
    (tmp_path / "audio" / "broken.wav").write_text("not audio")
    faulty = [("gone.wav", 0, 1, "dog"), ("a.wav", 5, 6, "dog"), ("b.wav", 3, 4, "dog")]
    write_events(tmp_path / "labels.tsv", [*CLEAN, *faulty, ("c.wav", 2, 2.01, "Dog")])
    assert main(["check", "recipe"]) == 1
    told = capsys.readouterr().out
    for words in (
        "gone.wav, which is missing",
        "broken.wav: not readable",
        "a.wav: dog at 5 to 6 s lies beyond",
        "b.wav: dog at 3 to 4 s runs beyond",
        "'Dog' and 'dog'",
        "shorter than a frame of 64 ms",
        "The test split has no Dog",
        "Errors: 5.",
    ):
        assert words in told
    assert main(["prepare", "--recipe-dir", "recipe"]) == 1
    assert not (recipe / "data" / "corpus.json").exists()


def test_stage_1_goes_round_unreadable_audio(recipe, tmp_path):
    (tmp_path / "audio" / "broken.wav").write_bytes(b"")
    assert main(["check", "recipe"]) == 1
    assert main(["prepare", "--recipe-dir", "recipe"]) == 0


def test_prepared_data_is_counted_and_checked_again(recipe, tmp_path, capsys):
    assert main(["prepare", "--recipe-dir", "recipe"]) == 0
    assert main(["check", "recipe/data/train"]) == main(["check", "recipe/data"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["test", "strong", "1", "0.001"] in rows and ["dog", "1", "1", "1"] in rows
    shutil.copy(tmp_path / "audio" / "a.wav", tmp_path / "audio" / "b.wav")
    (tmp_path / "audio" / "c.wav").unlink()
    assert main(["check", "recipe/data"]) == 1
    told = capsys.readouterr().out
    assert "The same audio is in two splits" in told and "c.wav: no such file" in told


def test_a_damaged_set_is_named(recipe, capsys):
    assert main(["prepare", "--recipe-dir", "recipe"]) == 0
    (recipe / "data" / "test" / "events.tsv").write_text("filename\tonset\nb.wav\t1\n")
    (recipe / "data" / "train" / "clips.tsv").unlink()
    assert main(["check", "recipe/data"]) == 1
    assert capsys.readouterr().out.count(": damaged") == 2


def test_damage_that_only_decoding_meets_is_found(recipe, tmp_path, capsys):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 58000)
    soundfile.write(flac := tmp_path / "audio" / "holed.flac", noise, 16000)
    flac.write_bytes(flac.read_bytes()[:30000] + bytes(9000) + flac.read_bytes()[39000:])
    soundfile.write(tmp_path / "audio" / "nan.wav", [*noise[::-1], np.nan], 16000, "FLOAT")
    labels = [*CLEAN, ("holed.flac", 1, 2, "dog"), ("nan.wav", 1, 2, "dog")]
    write_events(tmp_path / "labels.tsv", labels)
    assert main(["check", "recipe"]) == 1
    told = capsys.readouterr().out
    assert "holed.flac: damaged" in told and "nan.wav: holds samples that are NaN" in told


def test_wrong_headers_odd_names_and_other_files_are_named(recipe, tmp_path, capsys):
    data = (path := tmp_path / "audio" / "c.wav").read_bytes()
    path.write_bytes(data[:40] + bytes(4) + data[44:])
    (tmp_path / "audio" / "d.wav.bak").touch()
    assert main(["check", "recipe"]) == 0
    told = capsys.readouterr().out
    assert "c.wav: its header gives a wrong length" in told and "skipped d.wav.bak" in told
    for name in "e\r.wav", "e\n.wav", "e\t.wav", "e\udcff.wav":
        shutil.copy(path, tmp_path / "audio" / name)
    assert main(["check", "recipe"]) == 1
    assert capsys.readouterr().out.count("Rename it. Left out.") == 4
    assert main(["prepare", "--recipe-dir", "recipe"]) == 0


def test_a_training_set_without_events_is_refused(recipe, tmp_path, capsys):
    assert main(["prepare", "--recipe-dir", "recipe"]) == 0
    events = recipe / "data/train/events.tsv"
    (trained,) = {line.split(".")[0] for line in events.read_text().splitlines()[1:]}
    events.write_text("filename\tonset\toffset\tevent_label\n")
    by_hand = "train-detector --config quick --train recipe/data/train --output det"
    assert main(by_hand.split()) == 1
    assert "data/train: the training sets hold no events" in capsys.readouterr().err
    rows = [(row[0], "", "", "") if row[0] == f"{trained}.wav" else row for row in CLEAN]
    write_events(tmp_path / "labels.tsv", rows)
    assert main(["check", "recipe"]) == 1
    assert "the training sets hold no events" in capsys.readouterr().out
