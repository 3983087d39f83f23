import itertools

import numpy as np
import pandas as pd
import pytest

from sedsep.labels.frames import encode
from sedsep.scoring.collar import Collar
from sedsep.scoring.criteria import Criteria
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.scoring.sequences import OneAtATime, Order, _viterbi
from sedsep.scoring.tuning import tune

FRAME, CLASSES = 0.01, ["a", "b", "c"]
STRICT = Criteria(Collar(0.002, 0), headline=("collar_f1", "sequence_error"))


def song(labels, seed=0):
    """Events of 4 to 8 frames, 3 to 5 frames apart, at times that are off the grid."""
    random = np.random.default_rng(seed)
    steps = random.uniform([3, 4], [5, 8], (len(labels), 2)) * FRAME
    onsets, offsets = steps.cumsum().reshape(-1, 2).T
    columns = {"filename": "x", "onset": onsets, "offset": offsets, "event_label": list(labels)}
    return pd.DataFrame(columns)


def perfect(events):
    frames = int(events.offset.max() / FRAME) + 5
    return encode(events, ["x"], CLASSES, frames, FRAME, True, partial=True)[0].astype(np.float32)


def scored(*clips):
    names = ["x", "y", "z"][: len(clips)]
    return FrameScores(names, clips, CLASSES, FRAME, [len(clip) * FRAME for clip in clips])


def decoder(**settings):
    chosen = PostProcessing.untuned(3, 1, subframe_edges=True)
    return chosen.model_copy(update={"one_at_a_time": OneAtATime(event_cost=2, **settings)})


def frames_of(events, row):
    return slice(int(events.onset[row] / FRAME), int(events.offset[row] / FRAME) + 1)


def test_partial_targets_add_up_to_the_events_lengths():
    events = song("abcabc")
    lengths = (events.offset - events.onset).groupby(events.event_label).sum()
    assert perfect(events).sum(0) * FRAME == pytest.approx(lengths.to_numpy(), abs=1e-4)


@pytest.mark.parametrize("chosen", [decoder(), PostProcessing.untuned(3, 3, subframe_edges=True)])
def test_edges_are_recovered_to_a_fiftieth_of_a_frame(chosen):
    events = song("abbcacba" * 5)
    found = chosen.detect(scored(perfect(events)))
    assert list(found.event_label) == list(events.event_label)
    times = ["onset", "offset"]
    assert found[times].to_numpy() == pytest.approx(events[times].to_numpy(), abs=FRAME / 50)


def test_a_confused_event_gets_one_class_and_touching_events_stay_two():
    scores = np.zeros((40, 3), np.float32)
    scores[2:10] = [0.55, 0.6, 0]
    scores[5] = [0.9, 0.1, 0]
    scores[15:22, 1] = scores[22:30, 2] = 0.99
    found = decoder().detect(scored(scores))
    assert list(found.event_label) == ["a", "b", "c"]
    assert list(found.onset) == [0.02, 0.15, 0.22] and list(found.offset) == [0.1, 0.22, 0.3]


def test_a_lower_threshold_finds_faint_events():
    scores = np.zeros((30, 3), np.float32)
    scores[2:8, 0], scores[15:20, 2] = 0.9, 0.3
    eager = decoder().model_copy(update={"thresholds": (0.1,) * 3})
    assert list(decoder().detect(scored(scores)).event_label) == ["a"]
    assert list(eager.detect(scored(scores)).confidence) == pytest.approx([0.95, 0.15])


def test_tuning_takes_the_order_only_where_it_helps():
    events = song("abc" * 40)
    clean, doubtful = perfect(events), perfect(events)
    for row in range(4, 120, 15):
        frames = frames_of(events, row)
        doubtful[frames] = clean[frames, 1:2] * [0.52, 0.48, 0]
    for scores, is_ordered in (scored(clean), False), (scored(doubtful), True):
        reference = Reference(events, {"x": scores.durations[0]}, CLASSES[::-1])
        chosen = tune(reference, scores, STRICT, subframe_edges=True, never_overlap=True)
        assert bool(chosen.one_at_a_time.order) == is_ordered
        assert evaluate_system(reference, scores, chosen, STRICT).metrics["collar_f1"] == 1
        assert PostProcessing.model_validate_json(chosen.model_dump_json()) == chosen


def test_tuning_corrects_edges_that_are_early_or_late():
    events = song("abc" * 20)
    scores = scored(perfect(events.assign(onset=events.onset - 0.001, offset=events.offset + 5e-4)))
    reference = Reference(events, {"x": scores.durations[0]}, CLASSES)
    found = tune(reference, scores, STRICT, subframe_edges=True, never_overlap=True).detect(scores)
    for edge in "onset", "offset":
        assert (found[edge] - events[edge]).abs().median() < 2e-5


def test_the_order_holds_neither_across_a_pause_nor_across_recordings():
    order = Order(penalties=[[-50, 0, 0]] * 3, pause=0.1)
    one = np.zeros((10, 3), np.float32)
    one[2:8, :2] = 0.6, 0.4

    def labels(*clips):
        return "".join(decoder(order=order).detect(scored(*clips)).event_label)

    assert labels(np.vstack([one, one])) == "ab"
    assert labels(np.vstack([one, 0 * one, one])) == labels(one, one) == "aa"


def test_reporting_some_classes_does_not_change_their_events():
    scores = scored(np.random.default_rng(0).random((300, 3)).repeat(3, 0) ** 3)
    whole = decoder().detect(scores)
    part = decoder().of_classes([1, 2]).of_classes([1]).detect(scores)
    assert len(part) and part.equals(whole[whole.event_label == "c"].reset_index(drop=True))


def test_silence_and_no_recordings_give_no_events():
    chosen = decoder(order=Order(penalties=[[0] * 3] * 3, pause=1))
    assert chosen.detect(scored(np.zeros((5, 3)))).empty and chosen.detect(scored()).empty


@pytest.mark.parametrize("seed", range(10))
def test_the_chain_is_the_best_of_all_chains(seed):
    random, pause = np.random.default_rng(seed), 3
    stop = np.sort(random.integers(4, 20, 6))
    start = stop - random.integers(1, 4, 6)
    gains = random.normal(1, 2, (6, 2))
    penalties = np.vstack([-random.exponential(2, (2, 2)), [0, 0]])

    def total(chain):
        value = sum(gains[link] for link in chain)
        for (first, previous), (second, label) in itertools.pairwise(chain):
            if (gap := start[second] - stop[first]) < 0:
                return -np.inf
            value += penalties[previous, label] if gap <= pause else 0
        return value

    every = itertools.product([None, 0, 1], repeat=6)
    best = max(total([link for link in enumerate(each) if link[1] is not None]) for each in every)
    earlier = stop.searchsorted(start, "right"), stop.searchsorted(start - pause)
    found = _viterbi(gains, penalties, *earlier)
    assert total(list(zip(*found, strict=True))) == pytest.approx(best)


def test_a_class_that_the_tuning_set_lacks_gets_the_threshold_that_suits_the_others():
    events = song("ab" * 10)
    scores = scored(0.25 * perfect(events))
    reference = Reference(events, {"x": scores.durations[0]}, CLASSES)
    assert max(tune(reference, scores, subframe_edges=True).thresholds) < 0.25
    assert tune(reference, scores).thresholds[2] == 0.5
