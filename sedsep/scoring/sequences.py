"""Decoding classes that never overlap, such as the syllables of a song, one event at a time.

Every stretch of frames that might be an event is a candidate. Dynamic programming then finds the
chain of candidates, each with one class, that best explains the scores.
"""

from typing import NamedTuple, Self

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


class Settled(NamedTuple):
    """What is certain about a recording that is still going on."""

    until: float
    """No later score can change the events before this time, at which nothing is sounding."""
    context: list[tuple[float, float, int]]
    """The onset, offset and class of the certain events on which later ones may depend."""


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
        start, stop = _candidates(scores, heard)
        chosen, label = _viterbi(*self._problem(scores, heard, start, stop))
        chain = start[chosen], stop[chosen], label
        start, stop = _faint_events(heard, *chain[:2])
        faint = start, stop, _sums(probabilities, audible, start, stop).argmax(1)
        for floor, (start, stop, label) in (0.5, chain), (0.0, faint):
            sums = _sums(probabilities, audible, start, stop)[np.arange(len(label)), label]
            event, frame = expand(start, stop)
            tracks[label[event], frame] = floor + (sums / (stop - start))[event] / 2
        return scores.with_tracks(tracks)

    def settled(self, scores: FrameScores) -> Settled:
        """For one clip, which more scores will follow."""
        heard, times = activity(scores)[0], scores.times
        # The last frame is left out, since an offset there is placed by the frame after it.
        if not len(quiet := np.flatnonzero(heard[:-2] <= LEVELS[0])):
            return Settled(0.0, [])
        start, stop = _candidates(scores, heard)
        start, stop = start[stop <= quiet[-1]], stop[stop <= quiet[-1]]
        trellis = _Trellis(*self._problem(scores, heard, start, stop))
        pause = self.order.pause if self.order else 0.0
        links = trellis.open_ends(int(times[stop].searchsorted(times[quiet[-1]] - pause)))
        # Follow the chains that may yet win back to the last event that they share.
        doubtful = quiet[-1]
        while len(links) > 1:
            links.remove(latest := max(links))
            links.add(trellis.previous(latest))
            doubtful = min(doubtful, start[latest.candidate])
        if not len(quiet := quiet[quiet <= doubtful]):
            return Settled(0.0, [])
        settled, link = Settled(times[quiet[-1]], []), links.pop()
        while link != _NO_EVENT and times[stop[link.candidate]] >= settled.until - pause:
            onset, offset = times[start[link.candidate]], times[stop[link.candidate]]
            settled.context.append((onset, offset, link.label))
            if offset <= settled.until:
                break
            link = trellis.previous(link)
        return settled

    def _problem(
        self, scores: FrameScores, heard: np.ndarray, start: np.ndarray, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The arguments of a `_Trellis`, for the candidates with these starts and stops."""
        audible = np.flatnonzero(heard > LEVELS[0])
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
        return gains, penalties, before, long_before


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


class _Link(NamedTuple):
    """An event in a chain."""

    candidate: int
    label: int


_NO_EVENT = _Link(-1, -1)


class _Trellis:
    """The chains of candidates with the highest sums of `gains` and `penalties`.

    `gains` is `[candidate, class]`. The last row of `penalties` is for an event after a pause.
    """

    def __init__(
        self, gains: np.ndarray, penalties: np.ndarray, before: np.ndarray, long_before: np.ndarray
    ) -> None:
        self._penalties, self._before, self._long_before = penalties, before, long_before
        count, self._classes = gains.shape
        # Row i is about the first i candidates: the best sum for each class that may end a chain.
        self._best = best = np.full((count + 1, self._classes + 1), -np.inf, order="F")
        best[0, -1] = 0
        for candidate in range(count):
            best[candidate + 1] = best[candidate]
            ending = best[candidate + 1, :-1]
            np.maximum(ending, self._entries(candidate).max(0) + gains[candidate], out=ending)

    def last(self, row: int, label: int | None = None) -> _Link:
        """The end of the best chain of the first `row` candidates, or of the best with `label`."""
        label = int(self._best[row].argmax()) if label is None else label
        if label == self._classes:
            return _NO_EVENT
        # Columns never fall, so the candidate that set a value is where it first appears.
        return _Link(int(self._best[:, label].searchsorted(self._best[row, label])) - 1, label)

    def previous(self, link: _Link) -> _Link:
        label = int(self._entries(link.candidate)[:, link.label].argmax())
        if label == self._classes:
            return self.last(self._long_before[link.candidate])
        return self.last(self._before[link.candidate], label)

    def open_ends(self, long_before: int) -> set[_Link]:
        """The ends of the chains that a further candidate could follow, if at least
        `long_before` of these candidates end a pause before it."""
        sums, rows = self._best[-1], len(self._best)
        can_win = sums > self._best[long_before].max()
        can_win &= sums >= sums.max() + self._penalties.min()
        after_a_pause = {self.last(row) for row in range(long_before, rows)}
        return after_a_pause | {self.last(-1, label) for label in np.flatnonzero(can_win).tolist()}

    def _entries(self, candidate: int) -> np.ndarray:
        sums = self._best[self._before[candidate]].copy()
        sums[-1] = self._best[self._long_before[candidate]].max()
        return sums[:, None] + self._penalties


def _viterbi(*problem: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The candidates and classes of the best chain, from the arguments of a `_Trellis`."""
    trellis = _Trellis(*problem)
    chain, link = [], trellis.last(-1)
    while link != _NO_EVENT:
        chain.append(link)
        link = trellis.previous(link)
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
