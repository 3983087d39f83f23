"""The polyphonic sound detection score (Bilen et al., 2020), for any weighting of the clips."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sedsep.errors import UserError
from sedsep.scoring.events import ratio
from sedsep.scoring.reference import Reference
from sedsep.scoring.sparse_counts import SparseCounts

SECONDS_PER_HOUR = 3600
# With fewer, a single false alarm takes over a fifth of a class's curve.
FEWEST_ALLOWED_ALARMS = 5
# With fewer, a class that is found with 90% precision can score 0.
LEAST_ALARMS_PER_EVENT = 0.1


@dataclass(frozen=True)
class Psds:
    dtc: float
    """Detection tolerance: the fraction of a detection that true events must cover."""
    gtc: float
    """Ground truth intersection: the fraction of a true event that valid detections must cover."""
    cttc: float = 0.3
    """Cross-trigger tolerance: the fraction of a false alarm that another class must cover."""
    alpha_ct: float = 0.0
    """The cost of cross-triggers."""
    alpha_st: float = 0.0
    """The cost of instability: the standard deviation of the TPR across classes."""
    max_efpr: float = 100.0
    """The effective false positive rate, per hour, at which the curve ends."""

    def __post_init__(self) -> None:
        if not all(0 < share <= 1 for share in (self.dtc, self.gtc, self.cttc)):
            raise UserError(f"{self}: dtc, gtc and cttc must be above 0 and at most 1.")
        if not (0 <= self.alpha_ct <= 1 and 0 <= self.alpha_st < np.inf):
            raise UserError(f"{self}: alpha_ct must lie between 0 and 1, and alpha_st from 0 up.")
        if not 0 < self.max_efpr < np.inf:
            raise UserError(f"{self}: max_efpr must be positive.")


STANDARD_PSDS = {
    "psds_2020": Psds(0.5, 0.5, 0.3, alpha_ct=1.0),
    "psds1": Psds(0.7, 0.7, alpha_st=1.0),
    "psds2": Psds(0.1, 0.1, 0.3, alpha_ct=0.5, alpha_st=1.0),
}


def why_psds_misleads(seconds: float, events: int, classes: int) -> str | None:
    """The reason, if PSDS says little about a set with this length, true events and classes.

    PSDS gives no credit for the recall that costs a class over 100 false alarms an hour.
    """
    allowed = Psds.max_efpr * seconds / SECONDS_PER_HOUR
    limit = f"its limit of {Psds.max_efpr:g} false alarms an hour"
    if allowed < FEWEST_ALLOWED_ALARMS:
        return f"{limit} allows a class only {allowed:.1f} in {seconds:.0f} s of audio"
    if (share := allowed * classes / max(events, 1)) < LEAST_ALARMS_PER_EVENT:
        return f"events are so dense that {limit} is only one for every {1 / share:.0f} of them"
    return None


@dataclass(frozen=True)
class Roc:
    """Counts with a row for each class and threshold; class `c` has rows `bounds[c:c + 2]`."""

    reference: Reference
    settings: Psds
    bounds: np.ndarray
    hits: SparseCounts
    """`[row, clip]`."""
    alarms: SparseCounts
    """`[row, clip + track]`: false alarms in each clip, then cross-triggers on each track."""
    holds_changes: bool = False
    """Whether a row holds only the change from the row before it."""

    def score(self, weights: np.ndarray) -> np.ndarray:
        """PSDS for each row of `weights`, `[draw, clip]`, over the classes with true events."""
        efpr, etpr = self._curve(weights)
        widths = np.diff(efpr, append=self.settings.max_efpr)
        return (widths * etpr).sum(1) / self.settings.max_efpr

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The PSD-ROC: each effective TPR holds from its eFPR (per hour) until the next."""
        (efpr,), (etpr,) = self._curve(np.ones((1, len(self.reference.filenames))))
        corners = np.unique(np.append(efpr, [0, self.settings.max_efpr]))
        return corners, np.append(0, etpr)[efpr.searchsorted(corners, "right")]

    def per_class(self) -> np.ndarray:
        """The area under each class's own curve."""
        steps = self._steps(np.ones((1, len(self.reference.filenames))))
        areas = steps.rises * (1 - steps.efpr / self.settings.max_efpr)
        return np.bincount(steps.label[0], areas[0], len(self.bounds) - 1).astype(float)

    @cached_property
    def _truth(self) -> tuple[np.ndarray, np.ndarray]:
        """The number and the hours of true events, `[clip, class]`."""
        events, shape = self.reference.lasting, self.reference.shape
        return events.per_clip(shape), events.per_clip(shape, events.length / SECONDS_PER_HOUR)

    def _alarm_costs(self, weights: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """What one count in each column of `alarms` adds to the eFPR, `[draw, clip + track]`."""
        reference = self.reference
        hours = weights @ reference.durations[:, None] / SECONDS_PER_HOUR
        crossing = ratio(self.settings.alpha_ct, (classes - 1) * (weights @ self._truth[1]))
        per_track = weights[:, reference.track_clip] * crossing[:, reference.track_label]
        return np.hstack([weights / hours, per_track])

    def _operating_points(
        self, weights: np.ndarray, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The class of each row that can matter, and the rows' eFPR and hits, `[draw, row]`."""
        efpr = self.alarms.weighted(self._alarm_costs(weights, classes))
        hits = self.hits.weighted(weights)
        for start, stop in pairwise(self.bounds) if self.holds_changes else ():
            efpr[start:stop], hits[start:stop] = (
                efpr[start:stop].cumsum(0),
                hits[start:stop].cumsum(0),
            )
        label = np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))
        kept = (efpr < self.settings.max_efpr).any(1)
        label, efpr, hits = label[kept], efpr[kept], hits[kept]
        # With many draws, it pays to drop the rows that a neighbour beats in all of them.
        for own, other in (np.s_[:-1, 1:], np.s_[1:, :-1]) if len(weights) > 1 else ():
            is_beaten = ((efpr[other] <= efpr[own]) & (hits[other] >= hits[own])).all(1)
            kept = np.ones(len(label), bool)
            kept[own] = ~is_beaten | (label[own] != label[other])
            label, efpr, hits = label[kept], efpr[kept], hits[kept]
        return label, efpr.T.clip(0, self.settings.max_efpr), hits.T

    def _steps(self, weights: np.ndarray) -> "_Steps":
        true = weights @ self._truth[0]
        classes = (true > 0).sum(1, keepdims=True)
        label, efpr, hits = self._operating_points(weights, classes)
        draw = np.arange(len(weights))[:, None]
        order = np.argsort(efpr, axis=1, kind="stable")
        # As the smallest integers, labels are sorted in linear time.
        labels = label.astype(np.min_scalar_type(len(self.bounds)))[order]
        by_class = np.argsort(labels, axis=1, kind="stable")
        # Each class is lifted above the one before, so that one running maximum serves them all.
        lift = label * (np.ceil(hits.max(initial=0)) + 1)
        best = np.maximum.accumulate(hits[draw, order[draw, by_class]] + lift, 1) - lift
        tpr = ratio(best, true[:, label])
        before = np.roll(tpr, 1, 1) * (np.diff(label, prepend=-1) == 0)
        rises, squares = np.zeros((2, *tpr.shape))
        rises[draw, by_class], squares[draw, by_class] = tpr - before, tpr**2 - before**2
        return _Steps(labels, efpr[draw, order], rises, squares, classes)

    def _curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, *steps, classes = self._steps(weights)
        efpr, rises, squares = (np.hstack([np.zeros((len(weights), 1)), each]) for each in steps)
        # Running sums of each class's steps give the mean and variance at every eFPR at once.
        mean = ratio(rises.cumsum(1), classes)
        # Rounded, because the root would magnify the residue left when all classes are equal.
        variance = (ratio(squares.cumsum(1), classes) - mean**2).round(13).clip(0)
        return efpr, (mean - self.settings.alpha_st * np.sqrt(variance)).clip(0, 1)


class _Steps(NamedTuple):
    """The steps of all classes' curves in order of eFPR, `[draw, step]`."""

    label: np.ndarray
    efpr: np.ndarray
    rises: np.ndarray
    """Of the class's best TPR so far."""
    squares: np.ndarray
    """The rises of its square."""
    classes: np.ndarray
    """How many classes have true events, `[draw, 1]`."""
