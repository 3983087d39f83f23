import pandas as pd
import pytest

import sedsep
from sedsep.cli.main import main


def test_ravens_boxes_sit_on_the_sounds(detector, record, tmp_path):
    audio = record("a.wav", [(0.5, 1.5, "low"), (2, 2.6, "high")], 4, rate=22050)
    assert not main(
        ["detect", str(detector), str(audio), "--output", str(tmp_path / "a.selections.txt")]
    )
    table = pd.read_csv(tmp_path / "a.selections.txt", sep="\t")
    bands = table[["Low Freq (Hz)", "High Freq (Hz)"]].to_numpy()
    assert bands.ravel() == pytest.approx([450, 550, 2950, 3050], abs=45)
    events = sedsep.load(detector).detect(audio, bands=True)
    assert (events[["low_hz", "high_hz"]].to_numpy() == bands).all()


def test_no_events_have_the_columns_too(detector, record):
    events = sedsep.load(detector).detect_files(record("quiet.wav", [(0, 1, 50)]), bands=True)
    assert list(events)[-2:] == ["low_hz", "high_hz"]


def test_other_formats_do_not_measure_bands(detector, record, monkeypatch):
    monkeypatch.setattr("sedsep.inference.detecting.estimate_bands", None)
    assert not main(["detect", str(detector), str(record("a.wav"))])
