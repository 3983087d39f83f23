"""Collar F1: an event is found when a detection starts and ends close to it."""

from dataclasses import dataclass

import numpy as np

from sedsep.scoring.counts import Counts
from sedsep.scoring.events import Events, expand, keyed


@dataclass(frozen=True)
class Collar:
    seconds: float = 0.2
    offset_fraction: float = 0.2
    """Offsets may be out by this share of the true length, where that exceeds `seconds`."""

    def counts(self, truth: Events, found: Events, shape: tuple[int, int]) -> Counts:
        detection, true = self._pairs(truth, found)
        same = found.label[detection] == truth.label[true]
        hit, matched = _match(detection[same], true[same])
        spare = ~np.isin(detection, hit) & ~np.isin(true, matched)
        substituted, _ = _match(detection[spare], true[spare])
        wanted, detected, hits = (events.per_clip(shape) for events in (truth, found, found[hit]))
        errors = wanted + detected - 2 * hits - found[substituted].per_clip(shape)
        return Counts(wanted, detected, hits, errors.sum(1))

    def hits(self, truth: Events, found: Events) -> Events:
        """The detections that find an event, each operating point being matched on its own."""
        detection, true = self._pairs(truth, found)
        same = found.label[detection] == truth.label[true]
        return found[_match(detection[same], (true + found.point[detection] * len(truth))[same])[0]]

    def _pairs(self, truth: Events, found: Events) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `found` and of `truth` whose times agree, whatever their classes."""
        starts = keyed(truth.clip, truth.onset)
        order = np.argsort(starts)
        # Search a little too widely, then decide with sed_eval's own arithmetic.
        reach = self.seconds + 1e-6
        detection, place = expand(
            starts[order].searchsorted(keyed(found.clip, found.onset - reach)),
            starts[order].searchsorted(keyed(found.clip, found.onset + reach)),
        )
        true = order[place]
        slack = np.maximum(self.seconds, self.offset_fraction * truth.length[true])
        close = np.abs(truth.onset[true] - found.onset[detection]) <= self.seconds
        close &= np.abs(truth.offset[true] - found.offset[detection]) <= slack
        return detection[close], true[close]


def _match(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest set of the pairs `(left[i], right[i])` that uses no member twice."""
    if ((np.bincount(left)[left] == 1) | (np.bincount(right)[right] == 1)).all():
        # As a rule no rivalry runs in a chain, so any one of each set of rivals will do.
        kept = np.unique(left, return_index=True)[1]
        kept = kept[np.unique(right[kept], return_index=True)[1]]
        return left[kept], right[kept]
    from scipy.sparse import csr_array  # Slow to import.
    from scipy.sparse.csgraph import maximum_bipartite_matching

    graph = csr_array((np.ones(len(left), bool), (left.astype(np.int32), right.astype(np.int32))))
    partners = maximum_bipartite_matching(graph, perm_type="column")
    return np.flatnonzero(partners >= 0), partners[partners >= 0]
