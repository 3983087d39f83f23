import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from sedsep.cli.main import main
from sedsep.review.orders import ordered

from ..own_data import record, write_events


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def review(*options):
    return main(["review", "found.tsv", "--audio", "audio", "--output", "review", *options])


def items():
    text = Path("review/index.html").read_text(encoding="utf-8")
    return json.loads(re.search('application/json">(.*)</script>', text)[1])["items"]


def test_ultrasound_is_slowed_and_drawn_where_it_lies():
    rate, time = 384_000, np.arange(384_000) / 384_000
    call = np.sin(2 * np.pi * 48_000 * time) * ((time > 0.5) & (time < 0.6))
    Path("audio").mkdir()
    soundfile.write("audio/bat.wav", 0.01 * call, rate)
    write_events(Path("found.tsv"), [("bat.wav", 0.5, 0.6, "pipistrelle")])
    assert review() == 0
    (item,) = items()
    assert (item["start"], item["end"], item["confidence"]) == (0.4, 0.7, None)
    played, played_rate = soundfile.read(f"review/{item['stem']}.flac")
    assert len(played) / played_rate == pytest.approx(3)
    assert np.abs(np.fft.rfft(played)).argmax() / 3 == pytest.approx(4800, abs=1)
    bright = np.asarray(Image.open(f"review/{item['stem']}.jpg").convert("L")) > 220
    rows, columns = np.nonzero(bright)
    assert rows.mean() / len(bright) == pytest.approx(1 - 48 / 192, abs=0.01)
    assert [columns.min(), columns.max()] == pytest.approx([333, 667], abs=10)


def test_ravens_bands_are_shown_unless_they_are_made_up():
    record(Path("audio/found.wav"), 1)
    Path("found.tsv").write_text(
        "Selection\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n"
        "1\t0.1\t0.2\t1500.5\t3000\twren\n2\t0.3\t0.4\t0.0\t4000.0\twren\n"
    )
    assert review() == 0
    assert [item["band"] for item in items()] == [[1500.5, 3000], None]


def test_a_verdict_covers_no_more_than_is_played():
    record(Path("audio/a.wav"), 50, rate=1000)
    write_events(Path("found.tsv"), [("a.wav", 1, 49, "rain"), ("a.wav", 49.5, 52, "rain")])
    assert review() == 0
    assert [(item["offset"], item["isShortened"]) for item in items()] == [(31, True), (50, False)]


def test_bad_input_is_named(capsys, caplog):
    record(Path("audio/a.wav"), 1)
    Path("audio/b.wav").write_text("not audio")
    write_events(Path("found.tsv"), [(f"{name}.wav", 0.1, 0.2, "dog") for name in "abc"])
    assert review() == 1
    assert "detections in c.wav, which audio lacks" in capsys.readouterr().err
    assert review("--skip-missing-audio") == 1
    assert "b.wav" in caplog.text and [item["name"] for item in items()] == ["a.wav"]
    assert review("--skip-missing-audio") == 1
    assert "has a page already" in capsys.readouterr().err


@pytest.mark.parametrize("size", [20, 57, 200])
def test_any_start_of_the_sample_is_spread_evenly(size):
    random = np.random.default_rng(0)
    labels = random.choice(["common", "rare"], 5000, p=[0.9, 0.1])
    table = pd.DataFrame({"filename": "a", "onset": 0, "event_label": labels})
    table["confidence"] = random.random(5000)
    sample = table.iloc[ordered(table, "sample")[:size]]
    assert abs((sample["event_label"] == "rare").sum() - size / 10) < 2
    assert abs((sample["confidence"] > 0.5).sum() - size / 2) < 4
    assert table["confidence"][ordered(table, "doubt")[:size]].between(0.47, 0.53).all()
