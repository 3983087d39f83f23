import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from sedsep.errors import UserError
from sedsep.scoring.detection import Criteria, evaluate, evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.psds import Psds
from sedsep.scoring.reference import Reference
from sedsep.scoring.tagging import tagging_metrics

TWO_CLIPS = {"a": 1800, "b": 1800}


@pytest.mark.parametrize(
    ("alpha_ct", "alpha_st", "expected"),
    [(0, 0, 0.9975), (0, 1, 0.995), (1, 0, 0.75), (0.01, 0, 0.9525)],
)
def test_psds_worked_by_hand(table, alpha_ct, alpha_st, expected):
    rows = [("a", 1, 3, "A"), ("b", 2, 4, "A"), ("a", 5, 7, "B")]
    points = [table(rows[0]), table(*rows, ("a", 5, 7, "A"))]
    criteria = Criteria(psds={"psds": Psds(0.5, 0.5, 0.3, alpha_ct, alpha_st)})
    result = evaluate(Reference(table(*rows), TWO_CLIPS), None, points, criteria=criteria)
    efpr, etpr = result.curves["psds"]
    assert result.metrics == approx({"psds": expected})
    assert (efpr[0], efpr[-1]) == (0, 100)
    assert np.diff(efpr) @ etpr[:-1] / 100 == approx(expected)


def test_a_class_never_found_counts_as_zero(table):
    truth = table(("a", 1, 3, "A"), ("a", 5, 7, "B"))
    metrics = evaluate(Reference(truth, TWO_CLIPS), truth[:1]).metrics
    assert metrics["collar_f1"] == metrics["segment_f1"] == metrics["intersection_f1"] == 0.5
    assert metrics["segment_f1_official"] == metrics["intersection_f1_official"] == 1


def test_one_class_has_a_real_psds(table):
    truth = table(("a", 1, 3, "A"))
    metrics = evaluate(Reference(truth, TWO_CLIPS), None, [truth]).metrics
    assert metrics["psds_2020"] == metrics["psds1"] == metrics["psds2"] == 1
    assert metrics["psds1_official"] == 0


def test_clips_without_events_count_towards_false_alarms(table):
    reference = Reference(table(("a", 1, 3, "A"), ("b", None, None, None)), TWO_CLIPS)
    found = table(("a", 1, 3, "A"), ("b", 1, 3, "A"))
    result = evaluate(reference, found, [found])
    assert result.metrics["collar_f1"] == approx(2 / 3)
    assert result.metrics["psds1"] == approx(0.99)
    assert result.per_clip["collar_f1"].to_dict() == {"a": 1, "b": 0}


def test_a_class_absent_from_the_truth_lowers_only_micro_scores(table):
    found = table(("a", 1, 3, "A"), ("a", 5, 7, "Z"))
    metrics = evaluate(Reference(found[:1], TWO_CLIPS), found).metrics
    assert (metrics["collar_f1"], metrics["collar_f1_micro"]) == approx((1, 2 / 3))


def test_overlaps_are_merged_and_reported(table, caplog):
    reference = Reference(table(("a", 1, 2, "A"), ("a", 1.25, 2, "A")), TWO_CLIPS)
    assert "Merged 1 overlapping" in caplog.text
    metrics = evaluate(reference, table(("a", 1, 2, "A"))).metrics
    assert (metrics["collar_f1"], metrics["collar_f1_official"]) == approx((1, 2 / 3))


def test_matching_is_not_greedy(table):
    truth = table(("a", 1.0, 1.1, "A"), ("a", 1.2, 1.25, "A"))
    found = table(("a", 0.85, 0.95, "A"), ("a", 1.05, 1.1, "A"))
    assert evaluate(Reference(truth, TWO_CLIPS), found).metrics["collar_f1"] == 1


def test_confusion_matrix(table):
    truth = table(("a", 1, 3, "A"), ("a", 5, 7, "B"))
    found = table(("a", 1, 3, "A"), ("a", 5, 7, "A"), ("b", 1, 2, "B"))
    confusion = evaluate(Reference(truth, TWO_CLIPS), found).confusion
    assert confusion.to_numpy().tolist() == [[1, 0, 0], [1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("true_rows", [[], [("a", 1, 3, "A")]])
@pytest.mark.parametrize("found_rows", [[], [("b", 1, 3, "A")]])
def test_empty_sides_score_zero_and_never_nan(table, true_rows, found_rows):
    found = table(*found_rows)
    scores = FrameScores(["a", "b"], np.zeros((2, 5, 1)), ["A"], 360, TWO_CLIPS)
    reference = Reference(table(*true_rows), TWO_CLIPS)
    for result in (
        evaluate(reference, found, [found]),
        evaluate(reference, scores=scores),
        evaluate_system(reference, scores, PostProcessing.untuned(1)),
    ):
        assert result.metrics["collar_f1"] == result.metrics["psds1"] == 0
        assert json.dumps([result.metrics, result.intervals(10)], allow_nan=False)
        assert len(result.per_class) == len(true_rows)


def test_faults_name_the_clip(table):
    reference = Reference(table(("a", 1, 3, "A")), TWO_CLIPS)
    with pytest.raises(UserError, match="does not know stranger"):
        evaluate(reference, table(("stranger", 1, 3, "A")))
    with pytest.raises(UserError, match="no duration for stranger"):
        Reference(table(("stranger", 1, 3, "A")), TWO_CLIPS)
    with pytest.raises(UserError, match=r"b: A runs from 3\.0 to 1\.0"):
        evaluate(reference, table(("b", 3, 1, "A")))
    with pytest.raises(UserError, match="frame scores for b"):
        evaluate(reference, scores=FrameScores(["a"], np.zeros((1, 5, 1)), ["A"], 1, [5]))
    with pytest.raises(UserError, match="a: expected a finite score"):
        FrameScores(["a"], np.full((1, 5, 1), np.nan), ["A"], 1, [5])


def test_evaluate_system_equals_scoring_its_tables(system):
    case = system(0)
    tuned = PostProcessing(thresholds=(0.3, 0.5, 0.61), median_frames=(1, 7, 3))
    tables = tuned.detect(case.scores), tuned.smooth(case.scores).operating_points()
    expected = evaluate(case.reference, *tables).metrics
    metrics = evaluate_system(case.reference, case.scores, tuned).metrics
    assert {key: metrics[key] for key in expected} == approx(expected)


def test_row_order_changes_nothing(system):
    case = system(2, frame_seconds=0.1)
    found = case.scores.operating_points()[25]
    truth, shuffled = (events.sample(frac=1, random_state=0) for events in (case.truth, found))
    reference = Reference(truth, dict(reversed(case.durations.items())))
    assert (
        evaluate(reference, shuffled, [shuffled]).metrics
        == evaluate(case.reference, found, [found]).metrics
    )


@pytest.mark.parametrize("seed", range(3))
def test_weights_equal_scoring_the_resampled_set_afresh(system, seed):
    case = system(seed)
    if seed == 2:  # A class that the draw lacks altogether.
        case.truth.loc[case.truth.filename == "clip1.wav", "event_label"] += "_rare"
    names = case.reference.filenames
    weights = np.random.default_rng(seed).integers(0, 4, len(names)) * (np.arange(12) != 1)
    copies = {f"{n}{copy}": n for n, w in zip(names, weights, strict=True) for copy in range(w)}
    truth = pd.concat(
        case.truth[case.truth.filename == n].assign(filename=c) for c, n in copies.items()
    )
    durations = {copy: case.durations[name] for copy, name in copies.items()}
    values = dict(zip(case.scores.filenames, case.scores.scores, strict=True))
    clips = [values[name] for name in copies.values()]
    scores = FrameScores(list(copies), clips, case.scores.classes, 5.1, durations)

    def score(truth, durations, scores):
        return evaluate(Reference(truth, durations), None, scores.operating_points(), scores)

    drawn = score(case.truth, case.durations, case.scores).statistics(weights[None].astype(float))
    expected = score(truth, durations, scores).metrics
    assert "psds2_exact" in drawn
    assert {key: value.item() for key, value in drawn.items()} == approx(
        {key: expected[key] for key in drawn}, abs=1e-6
    )


def test_intervals_and_paired_differences(system):
    case = system(0, clips=60)
    ours, theirs = (
        evaluate_system(
            case.reference,
            case.scores,
            PostProcessing(thresholds=(threshold,) * 3, median_frames=(3,) * 3),
        )
        for threshold in (0.5, 0.52)
    )
    intervals = ours.intervals(200)
    assert intervals == ours.intervals(200) != ours.intervals(200, seed=1)
    assert all(low <= ours.metrics[key] <= high for key, (low, high) in intervals.items())
    differences = ours.difference(theirs, 200)
    gap, (low, high) = differences["segment_f1"], intervals["segment_f1"]
    assert gap.value == ours.metrics["segment_f1"] - theirs.metrics["segment_f1"]
    assert gap.low < gap.value < gap.high < gap.low + (high - low) / 2
    assert differences["psds1"] == (0, 0, 0)
    with pytest.raises(UserError, match="same clips"):
        ours.difference(evaluate(system(0).reference, scores=system(0).scores))


def test_tagging_equals_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(0)
    true = random.random((50, 4)) < 0.3
    scores = (0.3 * true + 0.7 * random.random(true.shape)).round(1)
    assert tagging_metrics(true, scores) == approx(
        {
            "tagging_f1": metrics.f1_score(true, scores > 0.5, average="macro"),
            "tagging_map": metrics.average_precision_score(true, scores),
        }
    )


@pytest.mark.parametrize("classes", [2, 30])
def test_overlaps_are_those_of_all_pairs(classes):
    random = np.random.default_rng(0)

    def table():
        onsets = random.integers(0, 60, 150)
        columns = {"filename": random.choice(["a", "b"], 150), "onset": onsets}
        columns["offset"] = onsets + random.integers(0, 4, 150)
        return pd.DataFrame(columns).assign(
            event_label=random.integers(0, classes, 150).astype(str)
        )

    reference, found = Reference(table(), {"a": 70, "b": 70}).index([table()])
    true = reference.lasting
    shared = np.minimum.outer(found.offset, true.offset) - np.maximum.outer(found.onset, true.onset)
    pairs = np.nonzero((shared > 0) & np.equal.outer(found.clip, true.clip))
    np.testing.assert_array_equal(reference.overlaps(found), [*pairs, shared[pairs]])
