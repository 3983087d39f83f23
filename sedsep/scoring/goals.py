"""Choosing each class's operating point: by a threshold, a precision or a rate of false alarms."""

import logging
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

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
"""The level of the one-sided confidence bound by which a goal is assured."""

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
                "\n  ".join(["This model cannot meet the request.", *unmet])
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
            kind, value = goals[name]
            curve = postprocessing.curves[index] if postprocessing.curves else None
            if kind == "threshold":
                cutoffs[index] = _cutoff_for_threshold(name, curve, value)
                continue
            if not curve:
                raise UserError(
                    "This model holds no results from a tuning set, so only a threshold can be "
                    "chosen. Pretrained models, untuned ones and those from before version 0.3.0 "
                    "have none. To add them, delete exp/tuning/ and run the recipe from stage 8."
                )
            evidence = (_of_precision if kind == "precision" else _of_false_alarms)(curve, value)
            if (point := evidence.best_point()) is None:
                unmet.append(f"{name}: {evidence.shortfall}")
                continue
            cutoffs[index] = curve.cutoffs[point]
            logger.info("%s: %s", name, _expectation(curve, point))
            if evidence.margins[point] < 0:
                logger.warning("%s: %g is not assured, since %s", name, value, evidence.shortfall)
        return postprocessing.model_copy(update={"cutoffs": tuple(cutoffs)}), unmet


def _cutoff_for_threshold(name: str, curve: Curve | None, threshold: float) -> float:
    if not curve:
        return threshold
    if (most := curve.confidence(np.ones(1)).item()) <= threshold < 1:
        logger.warning("%s: no confidence is above %.3g, so none is reported.", name, most)
    return curve.cutoff(threshold)


class _Evidence(NamedTuple):
    """What each point of a curve says about one goal."""

    is_met: np.ndarray
    """Whether the tuning set meets the goal there, and is large enough to show it."""
    margins: np.ndarray
    """How much better than the goal the confidence bound is."""
    shortfall: str
    """What the tuning set can support, for when that is less than the goal."""

    def best_point(self) -> int | None:
        """The highest recall whose bound meets the goal, or else the safest point that does."""
        if (self.margins >= 0).any():
            return int(np.flatnonzero(self.margins >= 0)[-1])
        points = np.flatnonzero(self.is_met)
        return int(points[self.margins[points].argmax()]) if len(points) else None


def _of_precision(curve: Curve, goal: float) -> _Evidence:
    """By the exact bound for a binomial proportion (Clopper-Pearson)."""
    from scipy.special import betaincinv  # Slow to import.

    hits, false_alarms = np.array(curve.hits), np.array(curve.false_alarms)
    bounds = betaincinv(hits, false_alarms + 1, 1 - CERTAINTY)
    # With this many detections and no false alarm, the bound just reaches the goal.
    needed = math.ceil(math.log(1 - CERTAINTY, goal))
    best = math.floor(1000 * bounds.max(initial=0)) / 1000
    shortfall = f"the tuning set supports a precision of at most {best:g}."
    if curve.true_events < needed:
        shortfall += f" To show {goal:g} takes {needed:,} events, and it has {curve.true_events}."
    is_met = (hits >= needed) & (hits >= goal * (hits + false_alarms))
    return _Evidence(is_met, bounds - goal, shortfall)


def _of_false_alarms(curve: Curve, goal: float) -> _Evidence:
    """By the exact bound for a Poisson rate."""
    from scipy.special import gammaincinv  # Slow to import.

    false_alarms = np.array(curve.false_alarms)
    bounds = gammaincinv(false_alarms + 1, CERTAINTY) / curve.hours
    # With this many hours and no false alarm, the bound just reaches the goal.
    needed = -math.log(1 - CERTAINTY) / goal
    shortfall = "none of its events in the tuning set was found."
    if len(bounds):
        best = math.ceil(10 * bounds.min()) / 10
        shortfall = f"the tuning set supports no fewer than {best:g} false alarms an hour."
    if curve.hours < needed:
        shortfall += f" To show {goal:g} takes {needed:.3g} hours, and it has {curve.hours:.3g}."
    is_met = (curve.hours >= needed) & (false_alarms <= goal * curve.hours)
    return _Evidence(is_met, goal - bounds, shortfall)


def _expectation(curve: Curve, point: int) -> str:
    row = curve.table().iloc[point]
    return (
        f"threshold {row.threshold:.4g}. On the tuning set: precision {row.precision:.3f}, recall "
        f"{row.recall:.3f}, {row.false_alarms_per_hour:.1f} false alarms an hour "
        f"({row.detections:.0f} detections)."
    )
