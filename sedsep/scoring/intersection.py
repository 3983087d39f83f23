"""Hits, false alarms and cross-triggers by intersection, at all operating points at once."""

import numpy as np
import pandas as pd

from sedsep.scoring.counts import Counts
from sedsep.scoring.events import Events
from sedsep.scoring.psds import Psds, Roc
from sedsep.scoring.reference import Reference
from sedsep.scoring.sparse_counts import SparseCounts

NOTHING = "(nothing)"
ROUNDING_TOLERANCE = 1e-12


class Intersections:
    """How detections overlap the true events, found once for any number of criteria.

    A *contact* is a possible cross-trigger: a detection, and a track (see `Reference`) of another
    class that it overlaps.
    """

    def __init__(self, reference: Reference, found: Events, points: int = 1) -> None:
        self.reference, self.points = reference, points
        self.found = found = found if (found.length > 0).all() else found[found.length > 0]
        truth = reference.lasting
        detection, true, seconds = reference.overlaps(found)
        precision = seconds / found.length[detection]
        is_own = found.label[detection] == truth.label[true]
        own, other = np.flatnonzero(is_own), np.flatnonzero(~is_own)
        self._in_clip = (found.onset < reference.durations[found.clip]) & (found.offset > 0)

        self._precision = _Overlaps(detection[own], precision[own], len(found))
        self._coverage = seconds[own] / truth.length[true[own]]
        self._target = found.point[detection[own]] * len(truth) + true[own]

        detection, track = detection[other], reference.track_of_event[true[other]]
        is_new = (np.diff(detection, prepend=-1) != 0) | (np.diff(track, prepend=-1) != 0)
        self._contacts = detection[is_new], track[is_new]
        self._crossing = _Overlaps(np.cumsum(is_new) - 1, precision[other], is_new.sum())

    def _apply_criteria(self, criteria: Psds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each true positive's operating point and true event; and a mask of false positives."""
        relevant, events = self._precision.at_least(criteria.dtc), len(self.reference.lasting)
        counted = np.flatnonzero(relevant[self._precision.owner])
        coverage = _Overlaps(self._target[counted], self._coverage[counted], self.points * events)
        point, true = np.divmod(np.flatnonzero(coverage.at_least(criteria.gtc)), max(events, 1))
        return point, true, ~relevant

    def _cross_triggers(self, is_false: np.ndarray, cttc: float) -> tuple[np.ndarray, np.ndarray]:
        detection, track = self._contacts
        crosses = np.flatnonzero(is_false[detection] & self._crossing.at_least(cttc))
        return detection[crosses], track[crosses]

    def roc(self, settings: Psds) -> Roc:
        reference, found, truth = self.reference, self.found, self.reference.lasting
        clips, classes = reference.shape
        point, true, is_false = self._apply_criteria(settings)
        alarm = np.flatnonzero(is_false & self._in_clip)
        column = found.clip[alarm]
        if settings.alpha_ct:
            detection, track = self._cross_triggers(is_false, settings.cttc)
            alarm, column = np.append(alarm, detection), np.append(column, clips + track)
        rows, columns = classes * self.points, clips + len(reference.track_clip)
        hits = SparseCounts(
            truth.label[true] * self.points + point, truth.clip[true], (rows, clips)
        )
        alarms = SparseCounts(
            found.label[alarm] * self.points + found.point[alarm], column, (rows, columns)
        )
        return Roc(reference, settings, np.arange(classes + 1) * self.points, hits, alarms)

    def counts(self, criteria: Psds) -> Counts:
        truth, shape = self.reference.lasting, self.reference.shape
        _, true, is_false = self._apply_criteria(criteria)
        hits = truth[true].per_clip(shape)
        alarms = self.found[is_false & self._in_clip].per_clip(shape)
        return Counts(truth.per_clip(shape), hits + alarms, hits)

    def confusion(self, criteria: Psds) -> pd.DataFrame:
        """True classes down, detected classes across: hits on the diagonal, cross-triggers off
        it, misses in the last column, and the remaining false alarms in the last row."""
        reference, counts = self.reference, self.counts(criteria)
        is_false = self._apply_criteria(criteria)[2]
        detection, track = self._cross_triggers(is_false, criteria.cttc)
        unexplained = is_false & self._in_clip
        unexplained[detection] = False
        matrix = np.diag(np.append(counts.hits.sum(0), 0))
        matrix[:-1, -1] = (counts.true - counts.hits).sum(0)
        matrix[-1, :-1] = self.found[unexplained].per_clip(reference.shape).sum(0)
        np.add.at(matrix, (reference.track_label[track], self.found.label[detection]), 1)
        names = [*reference.classes, NOTHING]
        return pd.DataFrame(matrix.astype(int), names, names)


class _Overlaps:
    """Overlaps as fractions of an event's length, summed for each event (`owner`)."""

    def __init__(self, owner: np.ndarray, fractions: np.ndarray, owners: int) -> None:
        self.owner, self.fractions = owner, fractions
        self.totals = np.bincount(owner, fractions, owners)

    def at_least(self, criterion: float) -> np.ndarray:
        reached = self.totals >= criterion - ROUNDING_TOLERANCE
        if (is_tie := reached & (self.totals < criterion + ROUNDING_TOLERANCE)).any():
            # Rounding decides these, so add them as psds_eval does: with pandas's Kahan sum.
            tied = np.flatnonzero(is_tie[self.owner])
            totals = pd.Series(self.fractions[tied]).groupby(self.owner[tied]).sum()
            reached[totals.index] = totals >= criterion
        return reached
