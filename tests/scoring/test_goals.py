import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sedsep.config import validate
from sedsep.errors import UserError
from sedsep.scoring.boxes import Boxes
from sedsep.scoring.calibration import measure_curves
from sedsep.scoring.collar import Collar
from sedsep.scoring.curves import KNOTS, Curve
from sedsep.scoring.detection import evaluate, evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.goals import CERTAINTY, Goal
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.reference import Reference
from sedsep.scoring.sequences import OneAtATime

CLASSES = ["owl", "fox"]
COLUMNS = ["filename", "onset", "offset", "event_label"]
UNFILTERED = PostProcessing.untuned(2, 1)
DECODERS = {
    "medians": PostProcessing.untuned(2, 3),
    "boxes": UNFILTERED.model_copy(update={"boxes": Boxes(reach=2, merge_ratio=2)}),
    "one at a time": UNFILTERED.model_copy(
        update={"one_at_a_time": OneAtATime(event_cost=0), "subframe_edges": True}
    ),
}


def survey(seed, bumps, shift=0.0):
    """A bump of scores every 2 s. One of height h is a true owl with the chance h, or a true fox
    with the chance h**3. The true events lie `shift` seconds later."""
    rng = np.random.default_rng(seed)
    heights, labels = rng.uniform(0.1, 1, bumps), rng.integers(2, size=bumps)
    scores = np.zeros((bumps, 20, 2), np.float32)
    scores[np.arange(bumps), 8:12, labels] = heights[:, None]
    true = np.flatnonzero(rng.random(bumps) < heights ** (1 + 2 * labels))
    rows = [("a", 2 * i + 0.8 + shift, 2 * i + 1.2 + shift, CLASSES[labels[i]]) for i in true]
    reference = Reference(pd.DataFrame(rows, columns=COLUMNS), {"a": 2 * bumps}, CLASSES)
    return reference, FrameScores(["a"], [scores.reshape(-1, 2)], CLASSES, 0.1, [2 * bumps])


def measured(decoder, bumps=4000):
    return decoder.model_copy(
        update={"curves": measure_curves(*survey(0, bumps), decoder, Collar())}
    )


@pytest.fixture(scope="module", params=DECODERS)
def tuned(request):
    return measured(DECODERS[request.param])


def counts(postprocessing, seed, bumps=4000):
    """Each class's hits and false alarms, by scoring the table of detections."""
    reference, scores = survey(seed, bumps)
    found = evaluate(reference, postprocessing.detect(scores)).counts["collar"]
    return found.hits.sum(0), (found.detected - found.hits).sum(0)


def test_a_curve_holds_what_scoring_finds_at_its_cutoffs(tuned):
    for point in 0, 7, -1:
        cutoffs = tuple(curve.cutoffs[point] for curve in tuned.curves)
        hits, false_alarms = counts(tuned.model_copy(update={"cutoffs": cutoffs}), seed=0)
        assert hits.tolist() == [curve.hits[point] for curve in tuned.curves]
        assert false_alarms.tolist() == [curve.false_alarms[point] for curve in tuned.curves]


def test_goals_hold_on_other_recordings(tuned):
    chosen = Goal(precision={"owl": 0.9}, false_alarms_per_hour=30).apply(tuned, CLASSES)
    hits, false_alarms = counts(chosen, seed=1)
    assert 0.88 < hits[0] / (hits[0] + false_alarms[0]) < 0.95
    assert 18 < false_alarms[1] / (8000 / 3600) < 36
    reported = evaluate_system(*survey(1, 4000), chosen, only=["collar_f1"]).counts["collar"]
    assert reported.hits.sum(0).tolist() == hits.tolist()


def test_confidence_is_the_chance_of_being_right(tuned):
    _, scores = survey(1, 1000)
    found = Goal(threshold=0).apply(tuned, CLASSES).detect(scores)
    heights = scores.scores[0].max(1)[(found.onset * 10).astype(int) + 2]
    chances = heights ** np.where(found.event_label == "fox", 3, 1)
    assert len(found) == 1000 and np.abs(found.confidence - chances).mean() < 0.035
    for threshold in 0.2, 0.9:
        kept = Goal(threshold=threshold).apply(tuned, CLASSES).detect(scores)
        expected = found[found.confidence > threshold].reset_index(drop=True)
        pd.testing.assert_frame_equal(kept, expected)


def test_a_threshold_keeps_or_drops_whole_events():
    track = np.array([0, 0.6, 0.99, 0.6, 0.99, 0.1, 0, 0.55, 0, 0.1, 0.3, 0.4, 0.1, 0, 0.05])
    scores = FrameScores(["a"], [track[:, None]], ["owl"], 1.0, [len(track)])

    def spans(threshold):
        chosen = Goal(threshold=threshold).apply(PostProcessing.untuned(1, 1), ["owl"])
        return chosen.detect(scores)[["onset", "offset"]].to_numpy().tolist()

    assert spans(0.7) == [[1, 5]]
    assert spans(0.5) == [[1, 5], [7, 8]]
    assert spans(0.2) == [[1, 5], [7, 8], [10, 12]]
    assert spans(0) == [[1, 5], [7, 8], [10, 12], [14, 15]]
    assert spans(0.9) == spans(1) == []


def test_one_class_keeps_its_own_curve(tuned):
    _, scores = survey(1, 200)
    both = Goal(precision=0.8).apply(tuned, CLASSES).detect(scores)
    heard = scores if tuned.one_at_a_time else scores.of_classes([1])
    alone = Goal(precision=0.8).apply(tuned.of_classes([1]), ["fox"]).detect(heard)
    assert len(alone) and alone.equals(both[both.event_label == "fox"].reset_index(drop=True))


def test_the_recipes_collar_says_what_is_right():
    late = survey(0, 200, shift=0.1)
    assert measure_curves(*late, UNFILTERED, Collar(0.05, match="centres"))[0].hits == ()
    curve = measure_curves(*late, UNFILTERED, Collar(0.15, match="centres"))[0]
    assert curve.hits[-1] == curve.true_events > 0


def test_the_chosen_point_meets_the_exact_binomial_bound():
    tuned = measured(UNFILTERED)
    curve, cutoff = tuned.curves[0], Goal(precision=0.9).apply(tuned, CLASSES).cutoffs[0]
    meeting = [
        each
        for each, hits, wrong in zip(curve.cutoffs, curve.hits, curve.false_alarms, strict=True)
        if stats.binomtest(hits, hits + wrong, 0.9, "greater").pvalue <= 1 - CERTAINTY
    ]
    assert cutoff == min(meeting)


def test_a_small_tuning_set_promises_nothing():
    tuned = measured(UNFILTERED, bumps=100)
    with pytest.raises(UserError, match=r"owl: .* To show 0.99 takes 161 events"):
        Goal(precision=0.99).apply(tuned, CLASSES)
    with pytest.raises(UserError, match=r"takes 1.61 hours, and it has 0.0556"):
        Goal(false_alarms_per_hour=1).apply(tuned, CLASSES)
    chosen, unmet = Goal(precision={"owl": 0.6, "*": 0.99}).pursue(tuned, CLASSES)
    assert chosen.cutoffs[0] in tuned.curves[0].cutoffs and chosen.cutoffs[1] == 0.5
    assert [reason[:4] for reason in unmet] == ["fox:"]


def test_a_goal_that_is_met_without_a_margin_is_used_but_not_promised(caplog):
    counts = {"hits": (10, 60, 64, 100), "false_alarms": (0, 6, 7, 30), "true_events": 100}
    curve = Curve(cutoffs=(0.9, 0.8, 0.7, 0.6), hours=1, calibration=KNOTS, **counts)
    tuned = PostProcessing.untuned(1).model_copy(update={"curves": (curve,)})
    assert Goal(precision=0.8).apply(tuned, ["owl"]).cutoffs == (0.7,)
    assert "not assured" not in caplog.text
    assert Goal(precision=0.9).apply(tuned, ["owl"]).cutoffs == (0.8,)
    assert "owl: 0.9 is not assured" in caplog.text
    with pytest.raises(UserError, match="at most"):
        Goal(precision=0.95).apply(tuned, ["owl"])  # Ten right out of ten are too few.


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"precision": 95}, "such as 0.95"),
        ({"precision": 1}, "below 1"),
        ({"threshold": {"owl": -0.1}}, "from 0 to 1"),
        ({"false_alarms_per_hour": 0}, "above 0"),
        ({"threshold": float("nan")}, "finite"),
        ({"threshold": 0.5, "precision": 0.9}, "give one of"),
        ({"threshold": {"owl": 0.5}, "precision": {"Owl": 0.9}}, "two operating points"),
        ({"threshold": {"owls": 0.5}}, "Did you mean 'owl'"),
        ({"precision": 0.9}, "no results from a tuning set"),
    ],
)
def test_bad_goals_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        validate(Goal, values, "goal").apply(UNFILTERED, CLASSES)
