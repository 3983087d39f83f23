"""Decoding classes that never overlap, such as the syllables of a song, one event at a time.

Every stretch of frames that might be an event is a candidate. Dynamic programming then finds the
chain of candidates, each with one class, that best explains the scores.
"""

from typing import Self

import numpy as np
from pydantic import FiniteFloat, NonNegativeFloat, NonPositiveFloat

from sedsep.config import Config
from sedsep.scoring.events import Events, expand
from sedsep.scoring.frame_scores import FrameScores, runs

LEVELS = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.9], np.float32)
"""A candidate is a run of frames whose summed scores are above one of these."""
LEAST_PROBABILITY = 0.005
PAUSE_QUANTILE, PAUSE_FACTOR = 0.95, 3.0


class Order(Config):
    """Which class tends to follow which."""

    penalties: tuple[tuple[NonPositiveFloat, ...], ...]
    """`[previous class, class]`: the log of how much rarer than by chance the pair is, or 0."""
    pause: NonNegativeFloat
    """After this many seconds without an event, any class may come."""

    @classmethod
    def of(cls, events: Events, classes: int) -> Self | None:
        """The order in `events`, or None if no clip has two of them."""
        events = events[np.lexsort((events.onset, events.clip))]
        follows = np.flatnonzero(events.clip[1:] == events.clip[:-1])
        if not len(follows):
            return None
        gaps = (events.onset[follows + 1] - events.offset[follows]).clip(0)
        pairs = np.zeros((classes, classes))
        np.add.at(pairs, (events.label[follows], events.label[follows + 1]), 1)
        chance = pairs.sum(1, keepdims=True) * pairs.sum(0) / pairs.sum()
        # Adding one to both keeps a pair possible, and all but free if its classes are rare.
        penalties = np.log((pairs + 1) / (chance + 1)).clip(max=0).round(2)
        pause = round(PAUSE_FACTOR * np.quantile(gaps, PAUSE_QUANTILE), 6)
        return cls(penalties=penalties.tolist(), pause=pause)


class OneAtATime(Config):
    event_cost: FiniteFloat
    """The log odds, summed over its frames, that an event needs. It also bridges short dips.
    Below 0, it lets in faint events that fit the order."""
    order: Order | None = None
    order_weight: NonNegativeFloat = 1.0

    def of(self, scores: FrameScores) -> FrameScores:
        """`scores`, with at most one class above 0 in each frame, and one value for each event.

        An event of the best chain gets 0.5 plus half of its mean score. A fainter event between
        those gets half of its mean score, so that a lower threshold still finds more.
        """
        tracks, heard = scores.tracks.clip(max=0), activity(scores)[0]
        audible = np.flatnonzero(heard > LEVELS[0])
        probabilities = scores.tracks[:, audible]
        chain = self._best_chain(scores, heard, audible)
        start, stop = _faint_events(heard, *chain[:2])
        faint = start, stop, _sums(probabilities, audible, start, stop).argmax(1)
        for floor, (start, stop, label) in (0.5, chain), (0.0, faint):
            sums = _sums(probabilities, audible, start, stop)[np.arange(len(label)), label]
            event, frame = expand(start, stop)
            tracks[label[event], frame] = floor + (sums / (stop - start))[event] / 2
        return scores.with_tracks(tracks)

    def _best_chain(
        self, scores: FrameScores, heard: np.ndarray, audible: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The start, stop and class of each event."""
        start, stop = _candidates(scores, heard)
        silence = (1 - heard[audible]).clip(LEAST_PROBABILITY, 1)
        log_odds = np.log(scores.tracks[:, audible].clip(LEAST_PROBABILITY, 1) / silence)
        gains = _sums(log_odds, audible, start, stop) - self.event_cost
        classes = len(scores.classes)
        penalties = np.zeros((classes + 1, classes))
        # How many candidates end before each one starts, and how many do so a pause earlier.
        before = long_before = stop.searchsorted(start, "right")
        if self.order:
            penalties[:-1] = self.order_weight * np.array(self.order.penalties)
            # The clips are laid end to end, more than a pause apart.
            times = scores.times + scores.clip_at * (
                scores.durations.max(initial=0) + self.order.pause + 1
            )
            long_before = times[stop].searchsorted(times[start] - self.order.pause)
        chosen, label = _viterbi(gains, penalties, before, long_before)
        return start[chosen], stop[chosen], label


def activity(scores: FrameScores) -> np.ndarray:
    """`[1, position]`: the probability that any class is sounding."""
    return scores.tracks.sum(0, keepdims=True).clip(max=1)


def _sums(
    values: np.ndarray, audible: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> np.ndarray:
    """`[event, class]`: each event's sum of `values`.

    To save memory in long recordings, `values` has a column only for each `audible` position.
    """
    totals = np.zeros((len(audible) + 1, len(values)))
    np.cumsum(values.T, axis=0, dtype=float, out=totals[1:])
    return totals[audible.searchsorted(stop)] - totals[audible.searchsorted(start)]


def _candidates(scores: FrameScores, heard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts and stops, in order of the stops."""
    # Events of different classes may touch, and then only their own tracks part them.
    is_leading = (scores.tracks > 0.5) & (scores.tracks == scores.tracks.max(0))
    levels = np.vstack([LEVELS.searchsorted(heard).astype(np.uint8), is_leading])
    _, _, start, stop = runs(levels)
    stop, start = np.divmod(np.unique(stop * len(heard) + start), max(len(heard), 1))
    return start, stop


def _viterbi(
    gains: np.ndarray, penalties: np.ndarray, before: np.ndarray, long_before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates and classes of the chain with the highest sum of `gains` and `penalties`.

    `gains` is `[candidate, class]`. The last row of `penalties` is for an event after a pause.
    """
    count, classes = gains.shape
    # Row i is about the first i candidates: the best sum for each class that a chain may end with.
    best = np.full((count + 1, classes + 1), -np.inf, order="F")
    best[0, classes] = 0

    def entries(candidate: int) -> np.ndarray:
        sums = best[before[candidate]].copy()
        sums[classes] = best[long_before[candidate]].max()
        return sums[:, None] + penalties

    for candidate in range(count):
        best[candidate + 1] = best[candidate]
        ending = best[candidate + 1, :classes]
        np.maximum(ending, entries(candidate).max(0) + gains[candidate], out=ending)

    chain, row, label = [], count, int(best[count].argmax())
    while label != classes:
        # Columns never fall, so the candidate that set a value is where it first appears.
        candidate = int(best[:, label].searchsorted(best[row, label])) - 1
        chain.append((candidate, label))
        row, label = before[candidate], int(entries(candidate)[:, label].argmax())
        if label == classes:
            row = long_before[candidate]
            label = int(best[row].argmax())
    chosen, labels = np.array(chain[::-1], int).reshape(-1, 2).T
    return chosen, labels


def _faint_events(
    heard: np.ndarray, start: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The frames above half of its peak, in each bump of `heard` that has none of these events."""
    is_audible = heard > LEVELS[0]
    bump = np.cumsum(np.diff(is_audible, prepend=False))
    peaks = np.zeros(bump.max(initial=0) + 1)
    np.maximum.at(peaks, bump, heard)
    peaks[bump[expand(start, stop)[1]]] = np.inf
    is_faint = is_audible & (heard > peaks[bump] / 2)
    return runs(is_faint[None].view(np.uint8))[2:]
