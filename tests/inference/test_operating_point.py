import json

import numpy as np
import pandas as pd
import pytest
import soundfile

import sedsep
from sedsep.cli.main import main
from sedsep.scoring.curves import KNOTS, Curve
from sedsep.scoring.postprocessing import PostProcessing


@pytest.fixture
def tuned(make_model):
    """On its tuning set, the model was right only above a score of 0.9."""
    curve = Curve(
        cutoffs=(0.9, 0.1),
        hits=(100, 110),
        false_alarms=(0, 100),
        true_events=125,
        hours=2,
        calibration=KNOTS - 1,
    )
    chosen = PostProcessing.untuned(3).model_copy(update={"curves": (curve,) * 3})
    return make_model("detector", postprocessing=chosen)


@pytest.fixture
def audio(tmp_path, monkeypatch):
    """Whatever this holds, each class has an event that scores 0.95, one 0.7 and one 0.3."""

    def frame_scores(pipeline, clips):
        scores = np.zeros((len(clips), 62, len(pipeline.classes)), np.float32)
        scores[:, 5:15], scores[:, 25:35], scores[:, 45:55] = 0.95, 0.7, 0.3
        return scores

    monkeypatch.setattr("sedsep.inference.pipeline.Pipeline.frame_scores", frame_scores)
    soundfile.write(tmp_path / "a.wav", np.ones(15000) / 2, 8000)
    return tmp_path / "a.wav"


def found(events):
    return [int((events.event_label == name).sum()) for name in ("low", "middle", "high")]


@pytest.mark.parametrize(
    ("words", "keywords", "expected"),
    [
        ("", {}, [2, 2, 2]),
        ("--precision 0.95", {"precision": 0.95}, [1, 1, 1]),
        ("--false-alarms-per-hour 60", {"false_alarms_per_hour": 60}, [3, 3, 3]),
        ("--threshold 0.6", {"threshold": 0.6}, [1, 1, 1]),
        ("--precision High=0.95", {"precision": {"high": 0.95}}, [2, 2, 1]),
        (
            "--precision 0.95 --precision low=0.4 --threshold high=0.95",
            {"precision": {"*": 0.95, "low": 0.4}, "threshold": {"high": 0.95}},
            [3, 1, 0],
        ),
    ],
)
def test_the_command_and_python_choose_alike(tuned, audio, tmp_path, words, keywords, expected):
    table, model = tmp_path / "found.tsv", sedsep.load(tuned)
    arguments = [str(tuned), str(audio), "--output", str(table), "--confidence", *words.split()]
    assert main(["detect", *arguments]) == 0
    events = model.detect_files(audio, **keywords)
    pd.testing.assert_frame_equal(pd.read_csv(table, sep="\t"), events, check_dtype=False)
    assert found(events) == found(model.detect(audio, **keywords)) == expected
    assert found(model.detect(audio)) == [2, 2, 2]


def test_confidences_and_curves_come_from_the_file(tuned, audio, capsys):
    model = sedsep.load(tuned, classes="high")
    odds = np.array([0.95 / 0.05, 0.7 / 0.3]) / np.e
    assert model.detect(audio).confidence.tolist() == pytest.approx(odds / (1 + odds))
    assert model.curves().recall.tolist() == [0.8, 0.88]
    assert main(["info", str(tuned), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["least_confidence"]["low"] == 0.269


def test_without_curves_only_a_threshold_works(detector, audio, capsys):
    model = sedsep.load(detector)
    assert model.curves().empty
    assert model.detect(audio, threshold=0.8).confidence.tolist() == pytest.approx([0.95] * 3)
    assert found(model.detect(audio, threshold=0.2)) == [3, 3, 3]
    assert main(["detect", str(detector), str(audio), "--precision", "0.9"]) == 1
    assert "only a threshold" in capsys.readouterr().err


def test_an_unsupported_request_writes_nothing(tuned, audio, tmp_path, capsys):
    table = tmp_path / "found.tsv"
    words = [str(tuned), str(audio), "--output", str(table), "--precision", "0.99"]
    assert main(["detect", *words]) == 1 and not table.exists()
    assert "low: the tuning set supports a precision of at most 0.984" in capsys.readouterr().err
