import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from sedsep.labels.frames import decode
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing


def median(values, length):
    padded = np.pad(values, length // 2, mode="symmetric")
    return np.array([np.median(padded[i : i + length]) for i in range(len(values))])


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.sampled_from([1, 3, 7, 21]))
def test_decoding_is_the_papers_threshold_then_median(lengths, width):
    random = np.random.default_rng(sum(lengths))
    clips = [random.random((length, 2), np.float32).round(1) for length in lengths]
    names, widths, thresholds = list("abcd"[: len(clips)]), (width, 5), (0.5, 0.3)
    scores = FrameScores(names, clips, ["A", "B"], 0.1, [9] * len(clips))
    postprocessing = PostProcessing(thresholds=thresholds, median_frames=widths)
    smoothed, found = postprocessing.smooth(scores).scores, postprocessing.detect(scores)
    for name, clip, smooth in zip(names, clips, smoothed, strict=True):
        assert np.array_equal(smooth.T, [median(clip[:, c], widths[c]) for c in range(2)])
        active = np.array([median(clip[:, c] > thresholds[c], widths[c]) for c in range(2)]) > 0
        expected = decode(active.T[None], [name], ["A", "B"], 0.1)
        events = found[found.filename == name].to_numpy().tolist()
        assert [event[:4] for event in events] == expected.to_numpy().tolist()
        for _, onset, offset, label, confidence in events:
            frames = smooth[round(onset * 10) : round(offset * 10), "AB".index(label)]
            assert confidence == pytest.approx(frames.mean())


def test_events_end_with_their_clip():
    values = np.ones((3, 10, 1))
    values[1, :5] = 0
    scores = FrameScores(["a", "b", "empty"], values, ["A"], 0.1, [0.43, 0.5, 0])
    found = PostProcessing.untuned(1).detect(scores)
    assert found.to_numpy().tolist() == [["a", 0.0, 0.43, "A", 1.0]]


def test_no_clips_give_no_events():
    assert PostProcessing.untuned(1).detect(FrameScores([], [], ["A"], 0.1, [])).empty


@pytest.mark.parametrize("median_frames", [(4,), (-1,), (3, 3)])
def test_filter_lengths_are_checked(median_frames):
    with pytest.raises(ValidationError):
        PostProcessing(thresholds=(0.5,), median_frames=median_frames)


def test_detecting_imports_nothing_slow():
    script = (
        "import sys, sedsep.scoring.postprocessing, sedsep.scoring.folders;"
        "print({'scipy', 'numba', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
