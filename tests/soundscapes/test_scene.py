from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedsep.soundscapes.scene import Event, clean_events


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(-0.2, 1.00049), (9.0, 10.3)], [(0, 1), (9, 10)]),
        ([(1, 1.1)], [(1, 1.25)]),
        ([(9.8, 9.9)], []),
        ([(9.0, 9.7), (9.8, 9.9)], [(9, 9.9)]),
        ([(2, 3), (1, 5)], [(1, 5)]),
        ([(1, 2), (2.149, 3)], [(1, 3)]),
        ([(1, 2), (2.15, 3)], [(1, 2), (2.15, 3)]),
        ([(1, 1.05), (1.39, 1.45)], [(1, 1.45)]),
    ],
)
def test_each_of_deseds_rules(spans, expected):
    cleaned = clean_events([Event(*span, "Dog") for span in spans], 10)
    assert cleaned == [Event(*span, "Dog") for span in expected]


@given(st.lists(st.tuples(st.floats(0, 9.7), st.floats(0.01, 2), st.sampled_from("ab"))))
def test_clean_labels_obey_the_rules_and_cover_every_event(drawn):
    events = [Event(onset, onset + duration, label) for onset, duration, label in drawn]
    cleaned = clean_events(events, 10)
    assert clean_events(cleaned, 10) == cleaned
    for label in "ab":
        own = [event for event in cleaned if event.event_label == label]
        assert all(event.offset - event.onset > 0.2499 for event in own)
        assert all(after.onset - before.offset > 0.1499 for before, after in pairwise(own))
    for onset, offset, label in events:
        assert any(
            event.onset <= onset + 1e-3 and min(offset, 10) - 1e-3 <= event.offset
            for event in cleaned
            if event.event_label == label
        )
