import base64
import io

import numpy as np
import pandas as pd
import pytest
import soundfile

from sedsep.report.classes import class_sections
from sedsep.report.entries import Entry
from sedsep.report.examples import extremes, make_example, players
from sedsep.scoring.detection import evaluate
from sedsep.scoring.reference import Reference


def decode(uri):
    return soundfile.read(io.BytesIO(base64.b64decode(uri.partition(",")[2])))


@pytest.mark.parametrize("rate", [1000, 11025, 16000, 250_000])
def test_players_share_a_gain_and_keep_the_pitch(rate):
    tone = 1e-3 * np.sin(2 * np.pi * 200 * np.arange(rate, dtype=np.float32) / rate)
    sounds = players({"mixture": tone, "source": tone / 10}, rate)
    (mixture, heard_rate), (source, _) = map(decode, sounds.values())
    assert len(mixture) == pytest.approx(heard_rate, rel=0.01)
    assert np.abs(np.fft.rfft(mixture)).argmax() == 200
    assert mixture.std() > 0.4
    assert source.std() / mixture.std() == pytest.approx(0.1, rel=0.1)


def test_silence_stays_silent():
    assert not decode(players({"mixture": np.zeros(800, np.float32)}, 8000)["mixture"])[0].any()


def test_a_long_clip_with_many_sources_is_cut_down():
    noise = np.random.default_rng(0).normal(0, 0.1, (30, 60 * 1000)).astype(np.float16)
    noise[17] *= 2
    example = make_example("", "", noise.sum(0, np.float32), noise, 1000)
    assert len(example.players) == 7
    sound, rate = decode(example.players["Source 18"])
    assert len(sound) == pytest.approx(20 * rate, rel=0.01)
    assert "6 loudest of 30" in example.note and "first 20 seconds" in example.note


def test_no_clip_is_both_best_and_worst():
    assert extremes(pd.Series([0.5, 0.9, 0.1]), 2) == [("Best", 1), ("Best", 0), ("Worst", 2)]
    assert extremes(pd.Series([], dtype=float), 2) == []


def test_of_200_classes_the_most_confused_are_shown():
    classes = [f"c{i:03}" for i in range(200)]
    onsets = np.arange(200.0)
    truth = pd.DataFrame(
        {"filename": "a.wav", "onset": onsets, "offset": onsets + 0.5, "event_label": classes}
    )
    found = truth.replace({"event_label": {"c150": "c199"}})
    result = evaluate(Reference(truth, {"a.wav": 200.0}, classes), found, [found])
    scores, confusions = class_sections([Entry("detector", "mini", "eval", 1, 1, [result])])
    assert [row[-1].text for row in scores.tables[0].rows[149:151]] == ["1.000", "0.000"]
    (table,) = confusions.tables
    cells = {row[0].text: dict(zip(table.header, row, strict=True)) for row in table.rows}
    assert len(cells) == 16
    assert cells["c150"]["c199"].text == cells["c150"]["(nothing)"].text == "1"
