"""Tuning and the report hear and score a recording as `sedsep detect` and `sedsep score` do."""

import json

import numpy as np
import pandas as pd
import pytest

from sedsep.cli.main import main
from sedsep.corpora.clip_set import open_sets
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.corpora.validation_report import ValidationReport
from sedsep.corpora.whole import as_scored, resampled_groups
from sedsep.fusion.pooling import LateFusion
from sedsep.inference.model import Model
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.dump import Dump

from ..own_data import record as record_noise
from ..own_data import write_events

# Clips last 2 s. Events cross a cut, end just after one, and touch each other at one.
EVENTS = [(0.3, 0.8, "high"), (1.5, 2.01, "low"), (3.0, 4.0, "middle"), (3.2, 5.4, "high")]
TOUCHING = (4.0, 4.5, "middle")
SECONDS = {"a.wav": 6.1, "b.wav": 7.0, "c.wav": 6.0, "d.wav": 5.9, "e.wav": 8.0}


@pytest.fixture
def test_set(record, tmp_path):
    folder, names = tmp_path / "data/test", list(SECONDS)
    paths = [record(f"audio/{name}", EVENTS, SECONDS[name], 11025) for name in names]
    rows = [(name, *event) for name in names for event in [*EVENTS, TOUCHING]]
    write_events(folder / "events.tsv", rows[1:])
    pd.DataFrame({"filename": names, "path": paths}).to_csv(
        folder / "clips.tsv", sep="\t", index=False
    )
    return folder


def test_the_report_equals_detect_and_score(detector, test_set, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recipe.yaml").write_text(
        "scoring: {collar: 0.05, frame: 0.002, headline: [sequence_error, collar_f1, psds1]}"
    )
    assert not main(
        f"report --model {detector} --test {test_set} --output out --scoring recipe.yaml".split()
    )
    printed = capsys.readouterr().out
    assert "5 recordings" in printed and "Sequence error" in printed and "PSDS1" not in printed
    assert "allows a class only 0.9 in 33 s" in " ".join(printed.split())
    assert not main(f"detect {detector} audio --output found.tsv --operating-points points".split())
    line = (
        f"score --reference {test_set}/events.tsv --durations audio --detections found.tsv "
        "--operating-points points --collar 0.05 --frame 0.002 --intervals --json"
    )
    assert not main(line.split())
    scored, (row,) = (
        json.loads(capsys.readouterr().out),
        json.loads((tmp_path / "out/results.json").read_text()),
    )
    del row["metrics"]["tagging_map"]
    assert 0 < row["metrics"]["collar_f1"] < 1 and 0 < row["metrics"]["sequence_error"] < 1
    for key, value in row["metrics"].items():
        assert scored[key] == pytest.approx(value), key
    assert scored["intervals"]["frame_error"] == pytest.approx(row["intervals"]["frame_error"])
    assert len(pd.read_csv("out/detections/test/reference.tsv", sep="\t")) == 24


def test_late_fusion_is_tuned_on_the_scores_that_detect_has(make_model, test_set, tmp_path):
    fusion = LateFusion(p=4, q=2, source_weight=0.8)
    fused = make_model("detector", "separator", integration="late", late_fusion=fusion)
    model = TrainedModel.open(fused)
    (clips,) = open_sets([test_set], 8000, 2)
    stored = Dump(tmp_path / "dump").scored(clips, model, model).frame_scores(fusion)
    for name, scores in zip(stored.filenames, stored.scores, strict=True):
        expected = Model(fused).scores(tmp_path / "audio" / name, raw=True).iloc[:, 2:]
        np.testing.assert_allclose(scores, expected, atol=1e-4)


def own_sets(folder, seconds, **keys):
    events = [(second + 0.7, second + 1.2, "call") for second in range(int(seconds) - 1)]
    names = [path.name for path in folder.glob("audio/*")]
    labels = write_events(folder / "labels.tsv", [(n, *event) for n in names for event in events])
    config = RecordingsConfig(audio=folder / "audio", labels=[labels], **keys)
    for each in OwnCorpus(config, ValidationReport()).sets(2, 0.032, 0):
        each.save(folder / "data")
        yield DataSet._load_generated(folder / "data" / each.name)


def test_a_recording_that_is_split_in_time_is_scored_in_unbroken_parts(tmp_path):
    record_noise(tmp_path / "audio/long.wav", 56.1, 8000)
    sets = [as_scored(each) for each in own_sets(tmp_path, 56.1)]
    parts = pd.concat(each.clips for each in sets).sort_values("start")
    ends = (parts["start"] + parts["duration"]).tolist()
    assert [0, *ends] == pytest.approx([*parts["start"], 56.1]) and 3 <= len(parts) <= 7
    assert parts["filename"].iloc[0] == f"long.wav[0-{ends[0]:g}]"
    events = pd.concat(each.events for each in sets)
    # Only the cuts between two parts divide an event.
    assert len(events) == 55 + len(parts) - 1
    assert (events["offset"] - events["onset"]).sum() == pytest.approx(55 * 0.5)


def test_groups_are_resampled_if_there_are_enough(tmp_path):
    rows = [(f"{n}.wav", "test" if n < 10 else "train", f"site{n // 2}") for n in range(18)]
    for name, *_ in rows:
        record_noise(tmp_path / "audio" / name, 3, 8000)
    table = pd.DataFrame(rows, columns=["filename", "split", "group"])
    table.to_csv(tmp_path / "splits.tsv", sep="\t", index=False)
    train, *_, test = own_sets(tmp_path, 3, splits=tmp_path / "splits.tsv")
    groups = resampled_groups(test)
    assert len(set(groups.values())) == 5 and groups["0.wav"] == groups["1.wav"]
    assert resampled_groups(train) is None
