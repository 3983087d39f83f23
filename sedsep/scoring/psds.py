"""The polyphonic sound detection score (Bilen et al., 2020), for any weighting of the clips."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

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
        curves, _ = self._class_curves(np.ones((1, len(self.reference.filenames))))
        limit = self.settings.max_efpr
        return np.array([(np.diff(efpr, append=limit) * tpr).sum() / limit for efpr, tpr in curves])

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

    def _class_curves(
        self, weights: np.ndarray
    ) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
        """Each class's rising eFPR and best TPR so far, `[draw, step]`; and how many classes
        count, `[draw, 1]`."""
        true = weights @ self._truth[0]
        classes = (true > 0).sum(1, keepdims=True)
        all_efpr = self.alarms.weighted(self._alarm_costs(weights, classes))
        all_hits = self.hits.weighted(weights)
        curves = []
        for label, (start, stop) in enumerate(pairwise(self.bounds)):
            efpr, hits = all_efpr[start:stop], all_hits[start:stop]
            if self.holds_changes:
                efpr, hits = efpr.cumsum(0), hits.cumsum(0)
            within = (efpr < self.settings.max_efpr).any(1)
            efpr, hits = _sorted(efpr[within].T.clip(0, self.settings.max_efpr), hits[within].T)
            curves.append((efpr, ratio(np.maximum.accumulate(hits, 1), true[:, [label]])))
        return curves, classes

    def _curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        curves, classes = self._class_curves(weights)
        # Running sums of each class's steps give the mean and variance at every eFPR at once.
        steps = [(x, np.diff(y, prepend=0), np.diff(y**2, prepend=0)) for x, y in curves]
        origin = (np.zeros((len(weights), 1)),) * 3
        efpr, rises, squares = _sorted(*map(np.hstack, zip(origin, *steps, strict=True)))
        mean = ratio(rises.cumsum(1), classes)
        # Rounded, because the root would magnify the residue left when all classes are equal.
        variance = (ratio(squares.cumsum(1), classes) - mean**2).round(13).clip(0)
        return efpr, (mean - self.settings.alpha_st * np.sqrt(variance)).clip(0, 1)


def _sorted(keys: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(keys, axis=1, kind="stable")
    return [np.take_along_axis(values, order, 1) for values in (keys, *others)]
