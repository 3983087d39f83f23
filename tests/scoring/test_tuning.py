import numpy as np

from sedsep.labels.frames import encode
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.scoring.tuning import tune

CLASSES = ["timid", "click", "perfect", "absent"]


def flawed_system(table, seed):
    """One class never reaches 0.5, and one is too short for the default filter."""
    random, names = np.random.default_rng(seed), [str(clip) for clip in range(40)]
    lengths = {"timid": 2, "click": 0.2, "perfect": 2}
    starts = [(name, label, random.integers(10, 60) / 10) for name in names for label in lengths]
    truth = table(*((name, onset, onset + lengths[label], label) for name, label, onset in starts))
    active = encode(truth, names, CLASSES, 100, 0.1, False)
    values = active * [0.3, 0.8, 0.8, 0] + random.uniform(0, 0.15, active.shape)
    durations = dict.fromkeys(names, 10)
    return Reference(truth, durations), FrameScores(names, values, CLASSES, 0.1, durations)


def test_tuning_mends_what_is_wrong_and_keeps_the_rest(table):
    tuned = tune(*flawed_system(table, 0))
    assert 0.15 <= tuned.thresholds[0] <= 0.3
    assert tuned.median_frames[1] <= 3
    assert (tuned.thresholds[2:], tuned.median_frames[2:]) == ((0.5, 0.5), (7, 7))
    unseen = flawed_system(table, 1)
    assert evaluate_system(*unseen, PostProcessing.untuned(4)).metrics["collar_f1"] < 0.4
    assert evaluate_system(*unseen, tuned).metrics["collar_f1"] == 1


def test_no_class_is_worse_on_the_tuning_set(system):
    case = system(0, frame_seconds=0.1)
    before, after = (
        evaluate_system(case.reference, case.scores, choice).per_class["collar_f1"]
        for choice in (PostProcessing.untuned(3), tune(case.reference, case.scores))
    )
    assert (after >= before).all()
