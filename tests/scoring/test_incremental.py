"""Scores that come in pieces give the events of the whole, early and in bounded memory."""

import pickle

import numpy as np
import pytest

from sedsep.scoring.boxes import Boxes
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.incremental import IncrementalDecoder
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.sequences import OneAtATime, Order

FRAME = 0.0232
ORDER = Order(penalties=[[-4, 0, -1], [-2, -5, 0], [0, -3, -3]], pause=0.6)
KINDS = {
    "no filter": {},
    "medians": {"median_frames": (3, 7, 21)},
    "medians, lower cutoffs": {"median_frames": (1, 5, 9), "cutoffs": (0.05, 0.2, 0.8)},
    "boxes": {"boxes": Boxes(reach=4, merge_ratio=3)},
    "narrow boxes": {"boxes": Boxes(reach=1, merge_ratio=1.5), "cutoffs": (0.1, 0.2, 0.7)},
    "one at a time": {"one_at_a_time": OneAtATime(event_cost=2)},
    "in order": {"one_at_a_time": OneAtATime(event_cost=-1, order=ORDER, order_weight=3)},
    "in order, faint too": {
        "one_at_a_time": OneAtATime(event_cost=3, order=ORDER),
        "cutoffs": (0.03,) * 3,
    },
}


def postprocessing(kind, subframe_edges=False):
    plain = {"thresholds": (0.3, 0.5, 0.6), "median_frames": (1, 1, 1)}
    return PostProcessing(**plain | KINDS[kind], subframe_edges=subframe_edges)


def bumps(frames, random):
    """Events of any height and length, which may overlap, in noise. `[class, frame]`."""
    tracks = random.random((3, frames)) * 0.012
    for start in random.integers(0, frames, frames // 14):
        span = tracks[:, start : start + random.integers(1, 14)]
        span += random.random((3, 1)) ** 3 * random.uniform(0.5, 1.2, span.shape)
    return tracks.clip(max=1).astype(np.float32)


def whole(settings, tracks, seconds):
    table = settings.detect(FrameScores(["a"], [tracks.T], [0, 1, 2], FRAME, [seconds]))
    return table.drop(columns="filename").to_numpy(float)


def in_order(events):
    return events[np.lexsort((events[:, 2], events[:, 0]))]


@pytest.mark.parametrize("subframe_edges", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_pieces_give_the_events_of_the_whole(kind, subframe_edges):
    random, settings = np.random.default_rng(subframe_edges), postprocessing(kind, subframe_edges)
    tracks, seconds = bumps(1200, random), round(1198.3 * FRAME, 6)
    decoder, early, sizes = IncrementalDecoder(settings, 3, FRAME), [], []
    *pieces, last = np.split(tracks, np.sort(random.integers(0, 1190, 150)), axis=1)
    for piece in pieces:
        decoder.add(piece)
        early.append(decoder.ended())
        sizes.append(len(pickle.dumps(decoder)))
    decoder.add(last)
    late, expected = decoder.ended(seconds), whole(settings, tracks, seconds)
    np.testing.assert_array_equal(in_order(np.concatenate([*early, late])), expected)
    assert len(expected) > 15 and len(late) < len(expected) / 4
    assert max(sizes) - min(sizes) < tracks.nbytes / 2


def test_chosen_classes_of_a_sequence():
    settings, tracks = postprocessing("in order"), bumps(300, np.random.default_rng(0))
    decoder = IncrementalDecoder(settings.of_classes([2]), 3, FRAME)
    decoder.add(tracks)
    found = np.concatenate([decoder.ended(), decoder.ended(300 * FRAME)])
    expected = whole(settings, tracks, round(300 * FRAME, 6))
    np.testing.assert_array_equal(found[:, :2], expected[expected[:, 2] == 2, :2])


@pytest.mark.parametrize("kind", ["medians", "boxes", "in order"])
def test_a_sound_that_never_ends_is_given_in_touching_parts(kind):
    decoder, found = IncrementalDecoder(postprocessing(kind), 3, FRAME, most_frames=200), []
    tracks = np.zeros((3, 2000), np.float32)
    tracks[1] = np.random.default_rng(0).uniform(0.8, 0.9, 2000)
    for piece in np.split(tracks, 40, axis=1):
        decoder.add(piece)
        found.append(decoder.ended())
        assert len(pickle.dumps(decoder)) < 6000
    events = np.concatenate([*found, decoder.ended(2000 * FRAME)])
    assert len(events) >= 10 and set(events[:, 2]) == {1}
    np.testing.assert_allclose([*events[:, 0], 2000 * FRAME], [0, *events[:, 1]])
