import numpy as np
import pandas as pd
import pytest

from sedsep.corpora.datadir import DataSet, SetInfo
from sedsep.features.store import Store, write_store
from sedsep.fusion.tuning import ScoredSet, search, with_operating_point
from sedsep.labels.frames import encode
from sedsep.scoring.criteria import DCASE
from sedsep.scoring.goals import Goal

CLASSES = ["a", "b"]


def scored(folder, clips, seed, sources):
    """A mixture whose scores miss a third of the events, beside `sources(truth, random)`."""
    random, names = np.random.default_rng(seed), [f"{clip}.wav" for clip in range(clips)]
    onsets = random.integers(5, 25, clips) / 10
    events = pd.DataFrame({"filename": names, "onset": onsets, "offset": onsets + 1})
    events["event_label"] = np.resize(CLASSES, clips)
    truth = encode(events, names, CLASSES, 40, 0.1, False).astype(float)
    mixture = 0.7 * truth * (random.random((clips, 1, 1)) > 0.33) + 0.25 * random.random(
        truth.shape
    )
    values = np.stack([mixture, sources(truth, random)], 1).astype(np.float32)
    write_store(folder, names, lambda rows: values[rows])
    table = pd.DataFrame({"filename": names, "path": "", "start": 0.0, "duration": 4.0})
    data = DataSet("tuning", SetInfo(kind="strong", uses=("tuning",)), table, events)
    return ScoredSet(Store(folder), data, CLASSES, 0.1)


@pytest.mark.parametrize("seed", range(6))
def test_random_sources_get_no_weight(tmp_path, seed):
    tuned = search(scored(tmp_path, 12, seed, lambda truth, random: random.random(truth.shape)))
    assert not tuned.late_fusion.uses_sources


def test_sources_that_show_the_missed_events_get_a_weight(tmp_path):
    assert search(scored(tmp_path, 60, 0, lambda truth, _: 0.9 * truth)).late_fusion.uses_sources


def test_tuning_meets_a_goal_where_the_set_supports_it(tmp_path):
    tuning = scored(tmp_path, 90, 0, lambda truth, _: 0.9 * truth)
    goal = Goal(precision={"a": 0.9, "b": 0.999})
    tuned = with_operating_point(search(tuning), tuning, DCASE, goal)
    chosen = tuned.postprocessing
    assert [curve.true_events for curve in chosen.curves] == [45, 45]
    assert chosen.cutoffs[0] in chosen.curves[0].cutoffs
    assert chosen.cutoffs[1] == chosen.thresholds[1] and tuned.unmet_goals[0].startswith("b: ")
    counts = tuning.evaluate(tuned).counts["collar"]
    assert counts.hits[:, 0].sum() >= 0.9 * counts.detected[:, 0].sum() > 0
