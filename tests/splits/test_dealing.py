from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sedsep.splits.dealing import SHARES, deal


def dealt(classes_by_group, seed=0):
    names = [f"g{index}" for index in range(len(classes_by_group))]
    windows = pd.DataFrame({"filename": names, "group": names, "duration": 10.0})
    rows = [
        (n, label) for n, labels in zip(names, classes_by_group, strict=True) for label in labels
    ]
    sides = deal(windows, pd.DataFrame(rows, columns=["filename", "event_label"]), SHARES, seed)
    return [sides[name] for name in names]


@given(st.lists(st.text("abcdef", max_size=3), min_size=3, max_size=12), st.integers(0, 9))
def test_three_groups_fill_every_split(groups, seed):
    assert set(dealt(groups, seed)) == set(SHARES)


@pytest.mark.parametrize("seed", range(5))
def test_rare_classes_reach_train_first_and_common_ones_are_stratified(seed):
    sides = dealt(["x", "y", "y", "z", "z", "z", *"a" * 54, *[""] * 40], seed)
    assert sides[0] == "train"
    assert sorted(sides[1:3]) == ["test", "train"]
    assert set(sides[3:6]) == set(SHARES)
    assert Counter(sides) == pytest.approx({"train": 70, "test": 15, "validation": 15}, abs=1)
    assert Counter(sides[6:60])["test"] == pytest.approx(8, abs=2)
