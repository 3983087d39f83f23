"""Choosing each class's operating point: by a threshold, a precision or a rate of false alarms."""

import logging
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import model_validator

from sedsep.config import Config
from sedsep.errors import UserError
from sedsep.labels.matching import find_class
from sedsep.scoring.curves import Curve

if TYPE_CHECKING:
    from sedsep.scoring.postprocessing import PostProcessing

logger = logging.getLogger(__name__)

OTHER_CLASSES = "*"
CERTAINTY = 0.8
"""The level of the one-sided confidence bound with which the tuning set must meet a goal."""

Request = float | dict[str, float] | None


class Goal(Config):
    """Each value is for all classes, or maps classes to values. `*` stands for the rest."""

    threshold: Request = None
    """The confidence that a detection must exceed."""
    precision: Request = None
    false_alarms_per_hour: Request = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for kind, _, value in self._requests():
            if kind == "threshold" and not 0 <= value <= 1:
                raise ValueError(f"threshold must be from 0 to 1, not {value:g}")
            if kind == "precision" and not 0 < value < 1:
                raise ValueError(
                    f"precision must be above 0 and below 1, such as 0.95, not {value:g}"
                )
            if kind == "false_alarms_per_hour" and value <= 0:
                raise ValueError(f"false_alarms_per_hour must be above 0, not {value:g}")
        if sum(name == OTHER_CLASSES for _, name, _ in self._requests()) > 1:
            raise ValueError(
                "give one of threshold, precision and false_alarms_per_hour for all classes"
            )
        return self

    def _requests(self) -> list[tuple[str, str, float]]:
        return [
            (kind, name, value)
            for kind, values in self
            if values is not None
            for name, value in (
                values if isinstance(values, dict) else {OTHER_CLASSES: values}
            ).items()
        ]

    def by_class(self, classes: Sequence[str]) -> dict[str, tuple[str, float]]:
        """The kind of goal, and its value, for each of the `classes` that has one."""
        general, named = {}, {}
        for kind, name, value in self._requests():
            if name == OTHER_CLASSES:
                general = dict.fromkeys(classes, (kind, value))
            elif (name := classes[find_class(name, classes)]) in named:
                raise UserError(f"{name} is given two operating points. Keep one.")
            else:
                named[name] = kind, value
        return general | named

    def apply(self, postprocessing: "PostProcessing", classes: Sequence[str]) -> "PostProcessing":
        """`postprocessing` at this operating point. Refuses what the tuning set cannot support."""
        chosen, unmet = self.pursue(postprocessing, classes)
        if unmet:
            raise UserError(
                "\n  ".join(["The model's tuning set cannot support this request.", *unmet])
                + "\nAsk for less, give these classes a threshold of their own, or leave them out. "
                "More labelled audio gives both a better model and a larger tuning set."
            )
        return chosen

    def pursue(
        self, postprocessing: "PostProcessing", classes: Sequence[str]
    ) -> tuple["PostProcessing", list[str]]:
        """As `apply`, but a class whose goal is out of reach stays as it was. Also gives why."""
        if not (goals := self.by_class(classes)):
            return postprocessing, []
        cutoffs, unmet = list(postprocessing.cutoffs or postprocessing.thresholds), []
        for index, name in enumerate(classes):
            if name not in goals:
                continue
            (kind, value), curve = (
                goals[name],
                postprocessing.curves and postprocessing.curves[index],
            )
            if kind == "threshold":
                cutoffs[index] = curve.cutoff(value) if curve else value
                if curve and cutoffs[index] == 1 > value:
                    most = curve.confidence(np.ones(1))[0]
                    logger.warning(
                        "%s: no confidence is above %.3g, so none is reported.", name, most
                    )
            elif not curve:
                raise UserError(
                    "This model holds no results from a tuning set, so only a threshold can be "
                    "chosen. Pretrained models, untuned ones and those from before version 0.3.0 "
                    "have none. To add them, delete exp/tuning/ and run the recipe from stage 8."
                )
            elif (point := _best_point(curve, kind, value)) is None:
                unmet.append(f"{name}: {_shortfall(curve, kind, value)}")
            else:
                cutoffs[index] = curve.cutoffs[point]
                logger.info("%s: %s", name, _expectation(curve, point))
        return postprocessing.model_copy(update={"cutoffs": tuple(cutoffs)}), unmet


def supported(curve: Curve, kind: str) -> np.ndarray:
    """At each point, the lower bound of the precision, or the upper bound of false alarms an hour.

    These are the exact bounds for a binomial proportion (Clopper-Pearson) and a Poisson rate.
    """
    from scipy.special import betaincinv, gammaincinv  # Slow to import.

    hits, false_alarms = np.array(curve.hits), np.array(curve.false_alarms)
    if kind == "precision":
        return betaincinv(hits, false_alarms + 1, 1 - CERTAINTY)
    return gammaincinv(false_alarms + 1, CERTAINTY) / curve.hours


def _best_point(curve: Curve, kind: str, value: float) -> int | None:
    """Of the points that meet the goal, the one with the highest recall."""
    bounds = supported(curve, kind)
    meeting = np.flatnonzero(bounds >= value if kind == "precision" else bounds <= value)
    return int(meeting[-1]) if len(meeting) else None


def _expectation(curve: Curve, point: int) -> str:
    row = curve.table().iloc[point]
    return (
        f"threshold {row.threshold:.4g}. On the tuning set: precision {row.precision:.3f}, recall "
        f"{row.recall:.3f}, {row.false_alarms_per_hour:.1f} false alarms an hour "
        f"({row.detections:.0f} detections)."
    )


def _shortfall(curve: Curve, kind: str, value: float) -> str:
    if not curve.hits:
        return f"none of its {curve.true_events} events there was found."
    bounds = supported(curve, kind)
    # With no false alarm at all, the bounds are (1 - CERTAINTY) ** (1 / n) and this many an hour.
    evidence = -math.log(1 - CERTAINTY)
    if kind == "precision":
        needed = math.ceil(evidence / -math.log(value))
        best = f"a precision of at most {math.floor(1000 * bounds.max()) / 1000:g}"
        is_small, size = (
            curve.true_events < needed,
            f"{needed:,} events, and it has {curve.true_events}",
        )
    else:
        best = f"no fewer than {math.ceil(10 * bounds.min()) / 10:g} false alarms an hour"
        is_small = curve.hours < evidence / value
        size = f"{evidence / value:.3g} hours of audio, and it has {curve.hours:.3g}"
    return f"it supports {best}." + f" To show {value:g} takes at least {size}." * is_small
