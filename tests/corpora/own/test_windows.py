import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from sedsep.audio.files import read_audio
from sedsep.corpora.clips import make_table
from sedsep.corpora.own.windows import cut_windows


def cut(duration, spans, clip, frame, start=0.0):
    recordings = pd.DataFrame({"recording": ["a"], "start": start, "duration": duration})
    events = make_table("events", [("a", *span, f"c{i}") for i, span in enumerate(spans)])
    return cut_windows(recordings, events, clip, frame)


@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(1, 400)), max_size=6),
    st.sampled_from([0.3, 0.8, 3, 9.9, 20]),
)
def test_pieces_put_together_are_the_events(hundredths, clip):
    spans = [(onset / 100, min(onset + length, 1000) / 100) for onset, length in hundredths]
    windows, pieces = cut(10.0, spans, clip, 0, start=5.0)
    assert windows["filename"].is_unique and (windows["duration"] <= clip).all()
    pieces = pieces.merge(windows, on="filename")
    assert (pieces["offset"] <= pieces["duration"]).all()
    for index, (onset, offset) in enumerate(spans):
        own = pieces[pieces["event_label"] == f"c{index}"]
        assert (own["start"] + own["onset"]).min() == pytest.approx(5 + onset)
        assert (own["offset"] - own["onset"]).sum() == pytest.approx(offset - onset)


def test_slivers_and_empty_scraps_go_but_short_events_stay():
    windows, pieces = cut(20.3, [(8, 10.01), (9.99, 10.02), (15, 15)], 10, 0.064)
    assert list(windows["filename"]) == ["a@0", "a@10"]
    assert pieces.to_numpy().tolist() == [
        ["a@0", 8, 10, "c0"],
        ["a@10", 0, 0.02, "c1"],
        ["a@10", 5, 5, "c2"],
    ]


@pytest.mark.parametrize("suffix", ["mp3", "ogg", "flac"])
@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_window_of_a_compressed_file_is_that_part_of_the_whole(tmp_path, suffix, rate):
    path = tmp_path / f"a.{suffix}"
    noise = np.random.default_rng(0).uniform(-0.2, 0.2, 6 * rate)
    # Low bit rates and changing levels make MP3 frames depend most on earlier ones.
    noise *= np.sin(np.arange(len(noise)) / 3000) ** 8
    soundfile.write(path, noise, rate, compression_level=0.9)
    whole = read_audio(path, rate)
    for start in (0.8, 2.4, 4.8):
        expected = whole[round(start * rate) :][: round(0.8 * rate)]
        np.testing.assert_allclose(read_audio(path, rate, start, 0.8), expected, atol=1e-4)
