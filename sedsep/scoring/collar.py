"""Collar F1: a detection must start and end close to a true event, or be centred close to it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sedsep.scoring.counts import Counts
from sedsep.scoring.events import Events, expand, keyed

Match = Literal["edges", "centres"]

# Centres that are exactly a collar apart match, whatever the rounding of their last bit.
CENTRE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Collar:
    seconds: float = 0.2
    offset_fraction: float = 0.2
    """The offset's collar is this fraction of the true event's length, but at least `seconds`."""
    match: Match = "edges"
    """With `centres`, only the two events' centres have to be within `seconds` of each other."""

    def counts(self, truth: Events, found: Events, shape: tuple[int, int]) -> Counts:
        detection, true = self._pairs(truth, found)
        same = found.label[detection] == truth.label[true]
        hit, matched = _match(detection[same], true[same])
        unmatched = ~np.isin(detection, hit) & ~np.isin(true, matched)
        substituted, _ = _match(detection[unmatched], true[unmatched])
        wanted, detected, hits = (events.per_clip(shape) for events in (truth, found, found[hit]))
        errors = wanted + detected - 2 * hits - found[substituted].per_clip(shape)
        return Counts(wanted, detected, hits, errors.sum(1))

    def hits(self, truth: Events, found: Events) -> Events:
        """The true positives. Each operating point is matched separately."""
        detection, true = self._pairs(truth, found)
        same = found.label[detection] == truth.label[true]
        return found[_match(detection[same], (true + found.point[detection] * len(truth))[same])[0]]

    def errors(self, truth: Events, found: Events) -> tuple[np.ndarray, np.ndarray]:
        """How many seconds late the onsets and the offsets of the true positives are."""
        detection, true = self._pairs(truth, found)
        same = found.label[detection] == truth.label[true]
        hit, true = _match(detection[same], true[same])
        return found.onset[hit] - truth.onset[true], found.offset[hit] - truth.offset[true]

    def _pairs(self, truth: Events, found: Events) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `found` and of `truth` whose times agree, whatever their classes."""
        true_time, found_time = (
            events.onset if self.match == "edges" else (events.onset + events.offset) / 2
            for events in (truth, found)
        )
        keys = keyed(truth.clip, true_time)
        order = np.argsort(keys)
        # Search a little too widely, then decide with sed_eval's own arithmetic.
        reach = self.seconds + 1e-6
        detection, place = expand(
            keys[order].searchsorted(keyed(found.clip, found_time - reach)),
            keys[order].searchsorted(keyed(found.clip, found_time + reach)),
        )
        true = order[place]
        distance = np.abs(true_time[true] - found_time[detection])
        if self.match == "centres":
            close = distance <= self.seconds + CENTRE_TOLERANCE
        else:
            offset_collar = np.maximum(self.seconds, self.offset_fraction * truth.length[true])
            close = distance <= self.seconds
            close &= np.abs(truth.offset[true] - found.offset[detection]) <= offset_collar
        return detection[close], true[close]


def _match(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest set of the pairs `(left[i], right[i])` that uses no member twice."""
    if ((np.bincount(left)[left] == 1) | (np.bincount(right)[right] == 1)).all():
        # Usually the candidate pairs form no chains, and a greedy choice is then optimal.
        kept = np.unique(left, return_index=True)[1]
        kept = kept[np.unique(right[kept], return_index=True)[1]]
        return left[kept], right[kept]
    from scipy.sparse import csr_array  # Slow to import.
    from scipy.sparse.csgraph import maximum_bipartite_matching

    graph = csr_array((np.ones(len(left), bool), (left.astype(np.int32), right.astype(np.int32))))
    partners = maximum_bipartite_matching(graph, perm_type="column")
    return np.flatnonzero(partners >= 0), partners[partners >= 0]
