"""Seeded comparisons with sed_eval, psds_eval and sed_scores_eval."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from sedsep.scoring.detection import Criteria, evaluate, evaluate_system
from sedsep.scoring.folders import write_operating_points, write_scores
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.psds import STANDARD_PSDS, Psds
from sedsep.scoring.reference import Reference

pytestmark = pytest.mark.filterwarnings("ignore")

SETTINGS = STANDARD_PSDS | {"custom": Psds(0.3, 0.6, 0.2, 0.2, 0.4, max_efpr=40)}


def random_events(random, names, count):
    """Short and crowded, so that they overlap, repeat, touch and sometimes have no length."""
    onsets = random.integers(0, 30, count) / 10
    return pd.DataFrame(
        {
            "filename": random.choice(names, count).tolist(),
            "onset": onsets,
            "offset": (onsets + random.integers(0, 6, count) / 10).round(1),
            "event_label": random.choice(["A", "B", "C"], count).tolist(),
        }
    )


@pytest.mark.parametrize("seed", range(15))
def test_collar_and_segment_scores_of_crowded_events(official, seed):
    from sed_eval.sound_event import SegmentBasedMetrics

    random, names = np.random.default_rng(seed), ["a", "b", "c", "d"]
    truth, found = random_events(random, names[:3], 40), random_events(random, names, 50)
    result = evaluate(Reference(truth, dict.fromkeys(names, 4)), found)
    collar = official.sed_eval_metrics(truth, found, names)
    assert result.metrics.get("collar_f1_official", result.metrics["collar_f1"]) == approx(
        collar["class_wise_average"]["f_measure"]["f_measure"]
    )
    segments = SegmentBasedMetrics(["A", "B", "C"], time_resolution=1.0)
    for name in names:
        segments.evaluate(*(t[t.filename == name].to_dict("records") for t in (truth, found)))
    expected = segments.results()
    assert result.metrics["segment_f1_micro"] == approx(
        expected["overall"]["f_measure"]["f_measure"]
    )
    assert result.metrics["segment_error_rate"] == approx(
        expected["overall"]["error_rate"]["error_rate"]
    )
    for label, scores in expected["class_wise"].items():
        assert result.per_class["segment_f1"][label] == approx(scores["f_measure"]["f_measure"])


@pytest.mark.parametrize("seed", range(8))
def test_collar_and_intersection_scores(official, system, seed):
    from psds_eval import PSDSEval

    case = system(seed, frame_seconds=0.1)
    found = PostProcessing(thresholds=(0.5,) * 3, median_frames=(1, 3, 1)).detect(case.scores)
    result = evaluate(case.reference, found)
    collar = official.sed_eval_metrics(case.truth, found, list(case.durations))
    assert result.metrics["collar_f1_micro"] == approx(collar["overall"]["f_measure"]["f_measure"])
    assert result.metrics["collar_error_rate"] == approx(
        collar["overall"]["error_rate"]["error_rate"]
    )
    clips = pd.DataFrame(case.durations.items(), columns=["filename", "duration"])
    macro, per_class = PSDSEval(ground_truth=case.truth, metadata=clips).compute_macro_f_score(
        found
    )
    assert result.metrics["intersection_f1"] == approx(macro)
    assert result.per_class["intersection_f1"].to_dict() == approx(per_class)


@pytest.mark.parametrize("seed", range(4))
def test_psds_from_operating_points(official, system, seed):
    case = system(seed)
    points = case.scores.operating_points()[seed::8]
    metrics = evaluate(case.reference, None, points, criteria=Criteria(psds=SETTINGS)).metrics
    assert metrics == approx(
        official.psds_eval_scores(case.truth, case.durations, points, SETTINGS), abs=1e-6
    )
    assert min(metrics.values()) > 0.05


@pytest.mark.parametrize("seed", range(8))
def test_exact_psds(official, system, seed, tmp_path):
    scorer = pytest.importorskip("sed_scores_eval.intersection_based")
    case = system(seed, clips=20, decimals=(1, 6)[seed % 2])
    truth, scores = case.truth, case.scores
    if seed > 3:  # Uneven frames.
        steps = np.random.default_rng(seed).uniform(3, 7, (len(scores.filenames), 60)).round(2)
        times = [np.append(0, s[:n].cumsum()) for s, n in zip(steps, scores.frames, strict=True)]
        scores = FrameScores(scores.filenames, scores.scores, scores.classes, times, [999] * 20)
    write_scores(tmp_path, scores)
    events = {name.removesuffix(".wav"): [] for name in case.durations}
    for name, *event in truth.itertuples(index=False):
        events[name.removesuffix(".wav")].append(tuple(event))
    reference = Reference(truth, case.durations)
    for key, psds in SETTINGS.items():
        metrics = evaluate(reference, scores=scores, criteria=Criteria(psds={key: psds})).metrics
        expected, *_ = scorer.psds(
            tmp_path,
            events,
            dict(zip(events, case.durations.values(), strict=True)),
            dtc_threshold=psds.dtc,
            gtc_threshold=psds.gtc,
            cttc_threshold=psds.cttc if psds.alpha_ct else None,
            alpha_ct=psds.alpha_ct,
            alpha_st=psds.alpha_st,
            max_efpr=psds.max_efpr,
        )
        assert metrics[key] == approx(expected, abs=1e-6)


def test_psds_eval_takes_our_operating_points(official, system, tmp_path):
    case, untuned = system(0), PostProcessing.untuned(3)
    write_operating_points(tmp_path, untuned.smooth(case.scores))
    points = [pd.read_csv(path, sep="\t") for path in tmp_path.iterdir()]
    settings = {"psds2": STANDARD_PSDS["psds2"]}
    expected = official.psds_eval_scores(case.truth, case.durations, points, settings)["psds2"]
    assert len(points) == 50
    assert evaluate_system(case.reference, case.scores, untuned).metrics["psds2"] == approx(
        expected
    )


def test_confirmation_agrees_despite_overlaps_and_a_class_without_events(official, system):
    case = system(1, decimals=1)
    truth = case.truth[case.truth.event_label != "Cat"]
    reference = Reference(pd.concat([truth, truth[:3]]), case.durations, ["Cat"])
    confirmation = official.confirm(reference, case.scores, PostProcessing.untuned(3))
    assert set(confirmation.official) == {"collar_f1", *STANDARD_PSDS}
    assert confirmation.agrees
    assert not official.Confirmation({"psds1": 0.5}, {"psds1": 0.50001}, {}).agrees


def test_no_confirmation_without_the_scorers(official, system, monkeypatch):
    monkeypatch.setattr(official, "PACKAGES", ("not_installed",))
    case = system(0)
    assert official.confirm(case.reference, case.scores, PostProcessing.untuned(3)) is None


def test_ties_in_coverage_fall_as_in_psds_eval(official, table):
    """Many short detections cover exactly half of each event, give or take rounding."""
    random = np.random.default_rng(0)
    names = [str(clip) for clip in range(60)]
    truth = table(*((name, 0.0, 7.0, label) for name in names for label in "AB"))
    pieces = [(name, random.multinomial(28, [1 / 7] * 7).clip(0, 8) + 1) for name in names]
    found = table(*((n, i, i + s / 10, "A") for n, sizes in pieces for i, s in enumerate(sizes)))
    durations, settings = dict.fromkeys(names, 10), {"psds": Psds(0.5, 0.5)}
    result = evaluate(Reference(truth, durations), None, [found], criteria=Criteria(psds=settings))
    assert result.metrics == approx(official.psds_eval_scores(truth, durations, [found], settings))
