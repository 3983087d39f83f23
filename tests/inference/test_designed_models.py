import numpy as np
import pytest
import soundfile

import sedsep
from sedsep.cli.main import main
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.sequences import OneAtATime, Order

RATE = 8000


def test_a_model_listens_to_the_channel_that_it_was_trained_on(make_model, tones, tmp_path, capsys):
    left, right = tones([(0.5, 1, "low")], 2), tones([(0.5, 1, "high")], 2)
    stereo, path = np.column_stack([left, right]), make_model("detector", channel=2)
    model = sedsep.load(path)
    assert list(model.detect(stereo, RATE).event_label) == ["high"]
    assert list(model.detect(stereo, RATE, channel=1).event_label) == ["low"]
    assert list(model.detect(left, RATE).event_label) == ["low"]
    soundfile.write(tmp_path / "stereo.wav", stereo, RATE)
    assert main(["detect", str(path), str(tmp_path / "stereo.wav")]) == 0
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()[1:]] == ["high"]


def test_a_long_recording_is_decoded_one_class_at_a_time(make_model, tones):
    chosen = PostProcessing.untuned(3, 1, subframe_edges=True)
    chosen = chosen.model_copy(update={"one_at_a_time": OneAtATime(event_cost=2)})
    path = make_model("detector", postprocessing=chosen)
    events = [(0.3 + 0.7 * i, 0.7 + 0.7 * i, ("low", "high")[i % 2]) for i in range(10)]
    waveform = tones(events, 7.5) + 0.3 * tones([(1, 1.4, "middle")], 7.5)
    found = sedsep.load(path).detect(waveform, RATE)
    assert list(found.event_label) == [label for _, _, label in events]
    assert list(found.onset) == pytest.approx([onset for onset, _, _ in events], abs=0.04)

    some = sedsep.load(path, classes=["middle", "high"])
    assert list(some.detect(waveform, RATE).onset) == list(found.onset[1::2])
    for raw in False, True:
        assert list(some.scores(waveform, RATE, raw=raw))[2:] == ["middle", "high"]


def test_info_describes_the_decoder(make_model, capsys):
    decoder = OneAtATime(event_cost=2, order=Order(penalties=[[0] * 3] * 3, pause=1))
    changes = {"one_at_a_time": decoder, "edge_delays": (0.001, -0.002)}
    chosen = PostProcessing.untuned(3, 1, subframe_edges=True).model_copy(update=changes)
    assert main(["info", str(make_model("detector", postprocessing=chosen))]) == 0
    printed = capsys.readouterr().out
    assert "event_cost" in printed and "-0.002" in printed and "penalties" not in printed
