"""The metrics for short and dense events, each against a literal implementation."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

from sedsep.config import validate
from sedsep.errors import UserError
from sedsep.scoring.checkpoints import frame_map, tuned_collar_f1
from sedsep.scoring.collar import Collar
from sedsep.scoring.config import ScoringConfig
from sedsep.scoring.criteria import DCASE, HEADLINE_CHOICES, Criteria
from sedsep.scoring.detection import evaluate, evaluate_system
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.psds import why_psds_misleads
from sedsep.scoring.reference import Reference
from sedsep.scoring.tuning import tune

MILLISECONDS = {"a.wav": 901, "b.wav": 1000, "c.wav": 755, "empty.wav": 500}
CLASSES = ["z", "x", "y"]


def random_rows(random, names):
    """Times in whole milliseconds, so that ties are common. Classes overlap each other."""
    return [
        (name, int(onset), int(offset), label)
        for name in names
        for label in CLASSES
        for onset, offset in np.sort(
            5 * random.choice(200, 2 * random.integers(1, 6), replace=False)
        ).reshape(-1, 2)
    ]


@pytest.fixture(params=range(8))
def case(request, table):
    """True and detected rows, and a function from `scoring` keys to their result."""
    random = np.random.default_rng(request.param)
    true, found = random_rows(random, list(MILLISECONDS)[:3]), random_rows(random, MILLISECONDS)
    truth, detections = (
        table(*((name, a / 1000, b / 1000, label) for name, a, b, label in rows))
        for rows in (true, found)
    )
    reference = Reference(truth, {name: ms / 1000 for name, ms in MILLISECONDS.items()}, CLASSES)

    def score(**keys):
        return evaluate(reference, detections, criteria=ScoringConfig(**keys).criteria)

    return true, found, score


@pytest.mark.parametrize("frame", [2, 10, 33])
def test_frame_error_compares_the_classes_at_each_frames_centre(case, frame):
    true, found, score = case

    def active(rows, name, time):
        return {label for clip, a, b, label in rows if clip == name and a <= time < b}

    wrong = [
        active(true, name, centre) != active(found, name, centre)
        for name, length in MILLISECONDS.items()
        for centre in np.arange(frame / 2, length, frame)
    ]
    assert score(frame=frame / 1000).metrics["frame_error"] == pytest.approx(np.mean(wrong))


def levenshtein(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


def test_sequence_error_is_the_mean_edit_distance_over_the_true_length(case):
    true, found, score = case

    def labels(rows, name):
        return [label for clip, _, _, label in sorted(rows) if clip == name]

    pairs = [(labels(true, name), labels(found, name)) for name in MILLISECONDS]
    expected = np.mean([levenshtein(a, b) / len(a) for a, b in pairs if a])
    assert score().metrics["sequence_error"] == pytest.approx(expected)


@pytest.mark.parametrize("match", ["edges", "centres"])
def test_precision_and_recall_of_the_best_one_to_one_matching(case, match):
    true, found, score = case

    def is_close(a, b):
        if match == "centres":
            return a[0] == b[0] and abs(Fraction(a[1] + a[2] - b[1] - b[2], 2)) <= 60
        return a[0] == b[0] and abs(a[1] - b[1]) <= 62 and abs(a[2] - b[2]) <= 62

    counts = []
    for label in CLASSES:
        ours, theirs = ([row for row in rows if row[3] == label] for rows in (true, found))
        close = np.array([[is_close(a, b) for b in theirs] for a in ours])
        hits = close[linear_sum_assignment(close, maximize=True)].sum()
        counts.append((hits, len(ours), len(theirs)))
    hits, wanted, detected = np.transpose(counts)
    collar = 0.06 if match == "centres" else 0.062
    result = score(collar=collar, offset_fraction=0, match=match)
    expected = {
        "collar_precision": np.mean(hits / detected),
        "collar_recall": np.mean(hits / wanted),
        "collar_precision_micro": hits.sum() / detected.sum(),
        "collar_recall_micro": hits.sum() / wanted.sum(),
    }
    assert {key: result.metrics[key] for key in expected} == pytest.approx(expected)
    assert list(result.per_class["collar_recall"]) == pytest.approx(hits / wanted)


def test_every_headline_metric_can_be_computed_alone(system):
    made, untuned = system(0), PostProcessing.untuned(3)
    everything = evaluate_system(made.reference, made.scores, untuned).metrics
    for key in HEADLINE_CHOICES:
        alone = evaluate_system(made.reference, made.scores, untuned, only=[key]).metrics
        assert alone[key] == everything[key] and len(alone) < len(everything) / 2


def test_the_objective_is_the_headlines_mean_with_errors_reversed():
    metrics = {"collar_f1": 0.9, "psds_2020": 0.6, "psds1": 0.3, "psds2": 1, "frame_error": 0.2}
    assert DCASE.objective(metrics) == pytest.approx(0.6)
    assert Criteria(headline=("frame_error", "psds1")).objective(metrics) == pytest.approx(0.55)
    assert Criteria(headline=("psds2",)).objective(metrics) == 1
    with pytest.raises(UserError, match="'colar_f1' is not one of collar_f1"):
        validate(ScoringConfig, {"headline": ["colar_f1"]}, "recipe.yaml")


@pytest.mark.parametrize("match", ["edges", "centres"])
def test_the_official_scorers_use_the_same_collar(system, official, match):
    made, untuned = system(1, frame_seconds=0.05), PostProcessing.untuned(3, 3)
    criteria = Criteria(Collar(0.05, 0.1, match), headline=("collar_f1",))
    checked = official.confirm(made.reference, made.scores, untuned, criteria)
    usual = evaluate_system(made.reference, made.scores, untuned).metrics["collar_f1"]
    assert checked.agrees and list(checked.official) == ["collar_f1"]
    assert 0 < checked.official["collar_f1"] < usual


def syllables(table, gap, shoulder=0.0):
    """Events of 5 frames, and scores of 0.9 in them. `shoulder` is that of the frame after."""
    starts = np.arange(5, 400, 5 + gap)
    values = np.zeros((420, 1))
    values[starts[:, None] + np.arange(5)], values[starts + 5] = 0.9, shoulder
    truth = table(*(("a.wav", start / 100, (start + 5) / 100, "e") for start in starts))
    return Reference(truth, {"a.wav": 4.2}), FrameScores(["a.wav"], [values], ["e"], 0.01, [4.2])


def test_tuning_follows_the_collar(table):
    reference, scores = syllables(table, gap=10, shoulder=0.6)
    strict = Criteria(Collar(0.005, 0), headline=("collar_f1",))

    def reached(criteria):
        tuned = tune(reference, scores, criteria)
        return evaluate_system(reference, scores, tuned, strict).metrics["collar_f1"]

    assert (reached(strict), reached(Criteria(headline=("collar_f1",)))) == (1, 0)


def test_checkpoint_scores_see_through_a_filter_that_joins_the_events(table):
    reference, scores = syllables(table, gap=2)
    criteria = Criteria(Collar(0.01))
    untuned = evaluate_system(reference, scores, PostProcessing.untuned(1), criteria)
    assert untuned.metrics["collar_f1"] == 0
    assert tuned_collar_f1(reference, scores, criteria.collar) == frame_map(reference, scores) == 1


def test_frame_map_is_average_precision_over_frames(system):
    made = system(2, decimals=1)
    frames = pd.concat(
        made.scores.score_table(clip).assign(filename=name)
        for clip, name in enumerate(made.scores.filenames)
    )
    centres, expected = (frames["onset"] + frames["offset"]) / 2, []
    for label, events in made.truth.groupby("event_label"):
        true = np.zeros(len(frames), bool)
        for event in events.itertuples():
            is_inside = centres.between(event.onset, event.offset, "left")
            true |= (is_inside & (frames["filename"] == event.filename)).to_numpy()
        values = frames[label].to_numpy()
        expected.append(np.mean([true[values >= value].mean() for value in values[true]]))
    assert frame_map(made.reference, made.scores) == pytest.approx(np.mean(expected))


def test_intervals_draw_whole_groups(table):
    """Ten copies of each recording, grouped, say no more than the recordings themselves."""

    def intervals(copies, is_grouped):
        groups = {f"{site}_{copy}": str(site) for site in range(8) for copy in range(copies)}
        truth = table(*((name, 1, 2, "a") for name in groups))
        reference = Reference(
            truth, dict.fromkeys(groups, 3), groups=groups if is_grouped else None
        )
        return evaluate(reference, truth[truth["filename"] < "5"]).intervals()["collar_recall"]

    assert intervals(10, True) == pytest.approx(intervals(1, False))
    assert np.ptp(intervals(10, False)) < np.ptp(intervals(10, True)) / 2


def test_psds_misleads_on_short_or_dense_sets():
    assert why_psds_misleads(seconds=11_680, events=4_250, classes=10) is None
    assert "only 2.0 in 72 s" in why_psds_misleads(seconds=72, events=4, classes=2)
    assert "one for every 60" in why_psds_misleads(seconds=900, events=3_000, classes=2)
