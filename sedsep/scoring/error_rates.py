"""Frame error and sequence error, the usual metrics for birdsong (Cohen et al., 2022)."""

from dataclasses import dataclass, replace

import numpy as np

from sedsep.scoring.events import Events, keyed

# Times are rounded to this many decimals of a frame, so that the last bit decides no tie.
FRAME_DECIMALS = 6


@dataclass(frozen=True)
class Rate:
    """A ratio of two sums over clips. Both are `[clip]`."""

    amounts: np.ndarray
    totals: np.ndarray

    def value(self, weights: np.ndarray) -> np.ndarray:
        """The rate for each row of clip `weights`, or NaN where the total is 0."""
        totals = weights @ self.totals
        return weights @ self.amounts / np.where(totals > 0, totals, np.nan)


def frame_error(truth: Events, found: Events, durations: np.ndarray, seconds: float) -> Rate:
    """The share of frames that have a wrong set of classes. A frame has the classes that are
    active at its centre. Events of one class must not overlap.

    The work grows with events, not with frames.
    """

    def centres_before(times: np.ndarray) -> np.ndarray:
        return np.ceil((times / seconds - 0.5).round(FRAME_DECIMALS)).clip(0)

    frames = centres_before(durations)
    clip = np.concatenate([truth.clip, truth.clip, found.clip, found.clip])
    label = np.concatenate([truth.label, truth.label, found.label, found.label])
    times = np.concatenate([truth.onset, truth.offset, found.onset, found.offset])
    edges = np.minimum(centres_before(times), frames[clip])
    # Every edge of a class, true or detected, switches between agreeing and disagreeing.
    order = np.argsort(keyed(clip * (label.max(initial=0) + 1) + label, edges), kind="stable")
    first, last = order[::2], order[1::2]
    zeros = np.zeros_like(first)
    wrong = Events(clip[first], zeros, edges[first], edges[last], zeros).merged()
    return Rate(np.bincount(wrong.clip, wrong.length, len(durations)), frames)


def sequence_error(truth: Events, found: Events, classes: list[str], clips: int) -> Rate:
    """The Levenshtein distance between a clip's true and detected labels, over the number of true
    ones. It is averaged over the clips that have true events."""
    from rapidfuzz.distance.Levenshtein import distance  # Slow to import.

    alphabetical = np.argsort(np.argsort(classes))
    true, detected = (
        _sequences(replace(events, label=alphabetical[events.label]), clips)
        for events in (truth, found)
    )
    errors = [distance(a, b) / len(a) if a else 0 for a, b in zip(true, detected, strict=True)]
    return Rate(np.array(errors, float), np.array([bool(labels) for labels in true], float))


def _sequences(events: Events, clips: int) -> list[str]:
    """Each clip's labels, a character each, in order of onset, then of offset, then of label."""
    order = np.lexsort((events.label, events.offset, events.onset, events.clip))
    labels = "".join(map(chr, events.label[order].tolist()))
    bounds = events.clip[order].searchsorted(np.arange(clips + 1)).tolist()
    return [labels[bounds[clip] : bounds[clip + 1]] for clip in range(clips)]
