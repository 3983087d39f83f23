"""Checking the main metrics against the official scorers, sed_eval and psds_eval."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from sedsep.labels.frames import event_table
from sedsep.progress import progress
from sedsep.scoring.collar import CENTRE_TOLERANCE, Collar
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.scoring.detection import evaluate_system
from sedsep.scoring.events import Events
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.scoring.psds import STANDARD_PSDS, Psds
from sedsep.scoring.reference import Reference

PACKAGES = ("sed_eval", "psds_eval")
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Confirmation:
    ours: dict[str, float]
    official: dict[str, float]
    versions: dict[str, str]

    @property
    def largest_difference(self) -> float:
        return max((abs(self.ours[key] - self.official[key]) for key in self.official), default=0.0)

    @property
    def agrees(self) -> bool:
        return self.largest_difference <= TOLERANCE


def confirm(
    reference: Reference,
    scores: FrameScores,
    postprocessing: PostProcessing,
    criteria: Criteria = DCASE,
) -> Confirmation | None:
    """Collar F1 and PSDS from sedsep and from the official scorers; None if those cannot run.

    They get the reference with overlaps merged. A figure that they cannot give is left out:
    collar F1 without true events, and PSDS with fewer than two true classes. So is PSDS if it is
    not in the headline, since psds_eval is slow.
    """
    if not available():
        return None
    official = {}
    if len(reference.events):
        truth, detections = _table(reference, reference.events), postprocessing.detect(scores)
        results = sed_eval_metrics(truth, detections, reference.filenames, criteria.collar)
        official["collar_f1"] = results["class_wise_average"]["f_measure"]["f_measure"]
    psds = {key: each for key, each in criteria.psds.items() if key in criteria.headline}
    if psds and len(set(reference.track_label)) > 1:
        durations = dict(zip(reference.filenames, reference.durations, strict=True))
        points = postprocessing.smooth(scores).operating_points()
        official |= psds_eval_scores(_table(reference, reference.lasting), durations, points, psds)
    ours = evaluate_system(reference, scores, postprocessing, criteria, official).metrics
    return Confirmation(
        {key: ours[key] for key in official},
        {key: float(value) for key, value in official.items()},
        {name: version(name) for name in PACKAGES},
    )


def available() -> bool:
    """Whether both are installed, beside libraries old enough for them: the `reference` extra."""
    is_old_enough = np.lib.NumpyVersion(np.__version__) < "2.4.0" and pd.__version__[:2] == "2."
    return is_old_enough and all(map(find_spec, [*PACKAGES, "pkg_resources"]))


def sed_eval_metrics(
    truth: pd.DataFrame,
    detections: pd.DataFrame,
    filenames: Sequence[str],
    collar: Collar = DCASE.collar,
) -> dict[str, Any]:
    """sed_eval's event-based results, by default as in DCASE task 4."""
    with warnings.catch_warnings(action="ignore"):  # It imports the deprecated pkg_resources.
        from sed_eval.sound_event import EventBasedMetrics

    if collar.match == "centres":
        # sed_eval cannot match centres, but it can match onsets alone.
        truth, detections = (
            each.assign(onset=(each["onset"] + each["offset"]) / 2) for each in (truth, detections)
        )
    metrics = EventBasedMetrics(
        sorted({*truth["event_label"], *detections["event_label"]}),
        evaluate_offset=collar.match == "edges",
        t_collar=collar.seconds + CENTRE_TOLERANCE * (collar.match == "centres"),
        percentage_of_length=collar.offset_fraction,
        empty_system_output_handling="zero_score",
    )
    true, detected = _by_clip(truth), _by_clip(detections)
    for name in filenames:
        metrics.evaluate(true.get(name, []), detected.get(name, []))
    return metrics.results()


def psds_eval_scores(
    truth: pd.DataFrame,
    durations: Mapping[str, float],
    operating_points: Sequence[pd.DataFrame],
    settings: Mapping[str, Psds] = STANDARD_PSDS,
) -> dict[str, float]:
    from psds_eval import PSDSEval

    clips = pd.DataFrame({"filename": list(durations), "duration": list(durations.values())})
    values = {}
    for key, psds in progress(settings.items(), "Running psds_eval"):
        scorer = PSDSEval(psds.dtc, psds.gtc, psds.cttc, ground_truth=truth, metadata=clips)
        with warnings.catch_warnings(action="ignore"):
            for table in operating_points:
                scorer.add_operating_point(table)
            values[key] = scorer.psds(psds.alpha_ct, psds.alpha_st, psds.max_efpr).value
    return values


def _table(reference: Reference, events: Events) -> pd.DataFrame:
    columns = events.clip, events.label, events.onset, events.offset
    return event_table(reference.filenames, reference.classes, *columns)


def _by_clip(events: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    clips: dict[str, list[dict[str, Any]]] = {}
    for event in events[["filename", "onset", "offset", "event_label"]].to_dict("records"):
        clips.setdefault(event.pop("filename"), []).append(event)
    return clips
