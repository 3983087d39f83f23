import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedsep.errors import UserError
from sedsep.labels.frames import decode, encode


def event(onset, offset, label="A"):
    return pd.DataFrame([{"filename": "a", "onset": onset, "offset": offset, "event_label": label}])


@pytest.mark.parametrize(
    ("onset", "offset", "round_up", "frames"),
    [
        (0.3, 0.6, False, [3, 4, 5]),
        (0.3, 0.1 * 6, True, [3, 4, 5]),
        (0.35, 0.55, False, [3, 4]),
        (0.35, 0.55, True, [3, 4, 5]),
        (0.8, 99, True, [8, 9]),
    ],
)
def test_rounding(onset, offset, round_up, frames):
    active = encode(event(onset, offset), ["a"], ["A"], 10, 0.1, round_up)
    assert np.flatnonzero(active).tolist() == frames


@given(st.floats(0, 5), st.floats(0.13, 4), st.sampled_from([0.064, 0.06375]), st.booleans())
def test_events_return_to_within_a_frame(onset, length, frame_seconds, round_up):
    active = encode(
        event(onset, onset + length), ["b", "a"], ["B", "A"], 156, frame_seconds, round_up
    )
    ((name, *times, label),) = decode(active, ["b", "a"], ["B", "A"], frame_seconds).to_numpy()
    assert (name, label) == ("a", "A")
    assert times == pytest.approx([onset, onset + length], abs=frame_seconds)


def test_frames_return_exactly():
    active = np.random.default_rng(0).random((3, 500, 2)) < 0.5
    events = decode(active, ["a", "b", "c"], ["A", "B"], 256 / 44100)
    for round_up in (False, True):
        again = encode(events, ["a", "b", "c"], ["A", "B"], 500, 256 / 44100, round_up)
        assert np.array_equal(again, active)


def test_an_unknown_class_is_named():
    with pytest.raises(UserError, match="a: 'Z' is not one of the classes"):
        encode(event(0, 1, "Z"), ["a"], ["A"], 10, 0.1, False)
