"""Time the scorer beside the official ones, on generated data of DESED validation's size.

Each benchmark returns our seconds and the baseline's, and fails if the two sides' scores differ.
Run as a script, this prints how time and memory grow.
"""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from sedsep.labels.frames import decode
from sedsep.labels.writing import write_events
from sedsep.scoring.detection import Criteria, evaluate, evaluate_system
from sedsep.scoring.folders import write_operating_points
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.official import psds_eval_scores, sed_eval_metrics
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.psds import STANDARD_PSDS
from sedsep.scoring.reference import Reference

CLIPS, FRAMES, FRAME_SECONDS = 1168, 156, 0.064
CLASSES = [f"class_{number}" for number in range(10)]
UNTUNED = PostProcessing.untuned(len(CLASSES))
PSDS1 = {"psds1": STANDARD_PSDS["psds1"]}

PSDS_EVAL_SCRIPT = """
import json, pathlib, sys, pandas, psds_eval
folder = pathlib.Path(sys.argv[1])
read = lambda path: pandas.read_csv(path, sep="\\t")
truth, durations = read(folder / "truth.tsv"), read(folder / "durations.tsv")
points = [read(path) for path in (folder / "points").iterdir()]
values = {}
for key, (dtc, gtc, cttc, *weights) in json.loads(sys.argv[2]).items():
    scorer = psds_eval.PSDSEval(dtc, gtc, cttc, ground_truth=truth, metadata=durations)
    for table in points:
        scorer.add_operating_point(table)
    values[key] = scorer.psds(*weights).value
print(json.dumps(values))
"""


@dataclass
class Data:
    truth: pd.DataFrame
    durations: dict[str, float]
    scores: FrameScores

    @cached_property
    def smoothed(self) -> FrameScores:
        return UNTUNED.smooth(self.scores)

    @cached_property
    def detections(self) -> pd.DataFrame:
        return UNTUNED.detect(self.scores)

    @cached_property
    def points(self) -> list[pd.DataFrame]:
        return self.smoothed.operating_points()

    def reference(self) -> Reference:
        return Reference(self.truth, self.durations)


@cache
def generate(clips: int = CLIPS, frames: int = FRAMES) -> Data:
    """About 3.6 events in every ten seconds, and about as many detections at each threshold."""
    random = np.random.default_rng(0)

    def drift(width: float) -> np.ndarray:
        noise = random.standard_normal((clips, frames, len(CLASSES)), np.float32)
        noise = gaussian_filter1d(noise, width, axis=1, mode="wrap")
        return noise / noise.std()

    presence = 0.5 * drift(5) + 0.87 * drift(40) - 1.85
    names = [f"clip_{number:05}.wav" for number in range(clips)]
    truth = decode(presence > 0, names, CLASSES, FRAME_SECONDS)
    times = truth[["onset", "offset"]] + random.uniform(0, 0.016, (len(truth), 2))
    truth[["onset", "offset"]] = times.round(3)
    logits = 7 * presence + 1.2 * drift(10) + 0.5 * drift(1)
    durations = dict.fromkeys(names, round(frames * FRAME_SECONDS + 0.016, 3))
    scores = FrameScores(names, expit(logits), CLASSES, FRAME_SECONDS, durations)
    return Data(truth, durations, scores)


def timed(work: Callable[[], Any], runs: int = 1) -> tuple[float, Any]:
    """The median of the seconds that `runs` calls take, and the result."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def compare(ours: Callable[[], dict], baseline: Callable[[], dict]) -> tuple[float, float]:
    (our_seconds, values), (baseline_seconds, expected) = timed(ours, 5), timed(baseline)
    for key, value in expected.items():
        np.testing.assert_allclose(values[key], value, rtol=0, atol=1e-6, err_msg=key)
    return our_seconds, baseline_seconds


def score() -> tuple[float, float]:
    """Collar F1 and three PSDS values from tables in memory, against sed_eval and psds_eval."""
    data = generate()
    detections, points = data.detections, data.points

    def official() -> dict[str, float]:
        collar = sed_eval_metrics(data.truth, detections, list(data.durations))
        values = psds_eval_scores(data.truth, data.durations, points)
        return values | {"collar_f1": collar["class_wise_average"]["f_measure"]["f_measure"]}

    import_official_scorers()
    return compare(lambda: evaluate(data.reference(), detections, points).metrics, official)


def score_exact() -> tuple[float, float]:
    """Exact PSDS1 and PSDS2 from frame scores in memory, against sed_scores_eval."""
    from sed_scores_eval.base_modules.scores import create_score_dataframe
    from sed_scores_eval.intersection_based import psds

    data = generate()
    scores, times = data.smoothed, data.smoothed.times[: FRAMES + 1]
    clips = zip(scores.filenames, scores.scores, strict=True)
    tables = {name: create_score_dataframe(v.astype(float), times, CLASSES) for name, v in clips}
    truth: dict[str, list] = {name: [] for name in tables}
    for name, *event in data.truth.itertuples(index=False):
        truth[name].append(tuple(event))
    criteria = Criteria(psds={key: STANDARD_PSDS[key] for key in ("psds1", "psds2")})

    def official() -> dict[str, float]:
        return {
            key: psds(
                tables,
                truth,
                data.durations,
                dtc_threshold=settings.dtc,
                gtc_threshold=settings.gtc,
                cttc_threshold=settings.cttc if settings.alpha_ct else None,
                alpha_ct=settings.alpha_ct,
                alpha_st=settings.alpha_st,
            )[0]
            for key, settings in criteria.psds.items()
        }

    def ours() -> dict[str, float]:
        return evaluate(data.reference(), scores=scores, criteria=criteria).metrics

    return compare(ours, official)


def score_command() -> tuple[float, float]:
    """`sedsep score` on files, against a script that gets three PSDS values from psds_eval."""
    data = generate()

    def python(*arguments: object) -> dict[str, float]:
        command = [sys.executable, "-W", "ignore", *map(str, arguments)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_events(folder / "truth.tsv", data.truth, list(data.durations))
        write_events(folder / "detections.tsv", data.detections, [])
        write_operating_points(folder / "points", data.smoothed)
        durations = pd.DataFrame(data.durations.items(), columns=["filename", "duration"])
        durations.to_csv(folder / "durations.tsv", sep="\t", index=False)
        options = [
            f"--reference={folder / 'truth.tsv'}",
            f"--durations={folder / 'durations.tsv'}",
            f"--detections={folder / 'detections.tsv'}",
            f"--operating-points={folder / 'points'}",
        ]
        settings = {key: list(vars(psds).values()) for key, psds in STANDARD_PSDS.items()}
        return compare(
            lambda: python("-m", "sedsep", "score", "--json", *options),
            lambda: python("-c", PSDS_EVAL_SCRIPT, folder, json.dumps(settings)),
        )


def bootstrap() -> tuple[float, float]:
    """Scoring and 1,000 draws of every metric, against one PSDS from psds_eval."""
    data = generate()
    detections, points = data.detections, data.points
    import_official_scorers()
    ours, _ = timed(lambda: evaluate(data.reference(), detections, points).intervals(1000), 3)
    return ours, timed(lambda: psds_eval_scores(data.truth, data.durations, points, PSDS1))[0]


def import_official_scorers() -> None:
    """By scoring a few clips, so that importing is not counted against them."""
    data = generate(20)
    sed_eval_metrics(data.truth, data.detections, list(data.durations))
    psds_eval_scores(data.truth, data.durations, data.points[:1], PSDS1)


def growth() -> pd.DataFrame:
    """Seconds and peak megabytes at the usual size, ten times the clips, and in one recording."""
    work: dict[str, Callable[[Data], object]] = {
        "tables": lambda data: evaluate(data.reference(), data.detections, data.points).metrics,
        "system": lambda data: evaluate_system(data.reference(), data.scores, UNTUNED).metrics,
        "exact": lambda data: evaluate(data.reference(), scores=data.smoothed).metrics,
        "detect": lambda data: UNTUNED.detect(data.scores),
    }
    ten_hours = round(36000 / FRAME_SECONDS)
    sizes = {"3.2 h": (CLIPS, FRAMES), "32 h": (10 * CLIPS, FRAMES), "1 x 10 h": (1, ten_hours)}
    rows: dict[str, dict[tuple[str, str], float]] = {name: {} for name in work}
    for size, shape in sizes.items():
        data = generate(*shape)
        for name, job in work.items():
            rows[name][size, "s"], _ = timed(partial(job, data), 3)
            tracemalloc.start()
            job(data)
            rows[name][size, "MB"] = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    print(growth().round(3).to_string())
