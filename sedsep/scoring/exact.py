"""PSDS at every threshold there is (Ebbers et al., 2022), in one pass over the sorted scores.

As the threshold falls, frames switch on one by one, and each joins the detections on either side
of it into one. Only those three detections, and the true events under them, change the counts.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np

from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.psds import Psds, Roc
from sedsep.scoring.reference import Reference
from sedsep.scoring.sparse_counts import SparseCounts

HIT = -1
CLIPS_AT_ONCE = 16


class _Timeline(NamedTuple):
    """The clips end to end. The first four arrays have a row for each frame boundary."""

    clip_at: np.ndarray
    in_clip: np.ndarray
    """Seconds from the start of the clip."""
    overall: np.ndarray
    """Seconds from the start of the first clip."""
    covered: np.ndarray
    """Seconds of true events so far, `[boundary, class]`."""
    first_track: np.ndarray
    track_label: np.ndarray


def exact_rocs(
    reference: Reference, scores: FrameScores, settings: Mapping[str, Psds]
) -> dict[str, Roc]:
    clips, labels = reference.align(scores)
    timeline, truth = _lay_out(reference, scores, clips)
    changes = {key: [np.empty((0, 4), int)] * len(reference.classes) for key in settings}
    has_events = reference.lasting.per_clip(reference.shape) > 0
    if any(psds.alpha_ct for psds in settings.values()):
        has_events[has_events.any(1)] = True  # Cross-triggers make every class's events matter.
    for label, track in zip(labels, scores.tracks, strict=True):
        edges = _edges(track, has_events[:, label][timeline.clip_at])
        values = track[edges]
        order = _falling(values)
        for key, psds in settings.items():
            criteria = float(psds.dtc), float(psds.gtc), float(psds.cttc if psds.alpha_ct else 0)
            rows = _sweep(timeline, truth[label], label, edges, order, *criteria)
            changes[key][label] = _by_threshold(rows, values[rows[:, 0]])
    return {key: _roc(reference, settings[key], changes[key]) for key in settings}


def _edges(track: np.ndarray, times_matter: np.ndarray) -> np.ndarray:
    """The frames that can change a count. Each of the others is joined to the one before it."""
    # A median filter leaves many neighbours equal.
    edges = np.flatnonzero(np.append(True, track[1:] != track[:-1]))
    # In a clip without true events, only peaks (a new false alarm) and dips (two merge) count.
    values = track[edges]
    rises = np.append(values[0] > -np.inf, values[1:] > values[:-1])
    return edges[times_matter[edges] | np.append(rises[:-1] != rises[1:], True)]


def _falling(values: np.ndarray) -> np.ndarray:
    """The frames in order of falling score, a few clips at a time so as to stay in the cache."""
    stops = np.flatnonzero(np.isinf(values))[::-CLIPS_AT_ONCE][::-1] + 1
    spans = pairwise([0, *stops])
    order = np.concatenate([start + np.argsort(-values[start:stop]) for start, stop in spans])
    return order[np.isfinite(values[order])]


def _by_threshold(changes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`changes` in order of falling `scores`, with the score's rank in place of the frame."""
    order = np.argsort(-scores)
    changes, scores = changes.take(order, axis=0), scores[order]
    changes[:, 0] = np.cumsum(np.diff(scores, prepend=scores[:1]) < 0)
    return changes


def _lay_out(
    reference: Reference, scores: FrameScores, clips: np.ndarray
) -> tuple[_Timeline, list[np.ndarray]]:
    """The timeline, and for each class its events' onsets, offsets and lengths on it."""
    events = reference.lasting
    clip = clips[scores.clip_at]
    low = min(scores.times.min(), events.onset.min(initial=0))
    extents = np.zeros(len(clips))
    extents[clips] = scores.times[scores.starts + scores.frames]
    np.maximum.at(extents, events.clip, events.offset)
    origins = np.append(0, np.cumsum(extents - low + 1))
    overall = origins[clip] + scores.times
    spans = np.stack([events.onset, events.offset]) + origins[events.clip]
    covered, truth = np.zeros((len(clip), len(reference.classes))), []
    for label in range(len(reference.classes)):
        own = events.label == label
        truth.append(np.ascontiguousarray(np.vstack([spans[:, own], events.length[own]])))
        if own.any():
            so_far = np.repeat(np.append(0, events.length[own].cumsum()), 2)[1:-1]
            covered[:, label] = np.interp(overall, spans[:, own].T.ravel(), so_far)
    tracks = reference.first_track, reference.track_label
    return _Timeline(clip, scores.times, overall, covered, *tracks), truth


@numba.njit(cache=True)
def _reaches(seconds: float, share: float, length: float) -> bool:
    """Whether `seconds >= share * length`, to the microsecond as in sed_scores_eval."""
    return np.rint(seconds * 1e6) >= np.rint(share * length * 1e6)


@numba.njit(cache=True)
def _cover(
    truth: np.ndarray, coverage: np.ndarray, onset: float, offset: float, sign: int, gtc: float
) -> int:
    """Add a span to the `coverage` of the true events, or take it away; return the hits gained."""
    gained = 0
    event = np.searchsorted(truth[1], onset)
    while event < len(coverage) and truth[0, event] < offset:
        gained -= _reaches(coverage[event], gtc, truth[2, event])
        coverage[event] += sign * (min(offset, truth[1, event]) - max(onset, truth[0, event]))
        gained += _reaches(coverage[event], gtc, truth[2, event])
        event += 1
    return gained


@numba.njit(cache=True)
def _sweep(
    timeline: _Timeline,
    truth: np.ndarray,
    label: int,
    edges: np.ndarray,
    order: np.ndarray,
    dtc: float,
    gtc: float,
    cttc: float,
) -> np.ndarray:
    """Rows of (frame, clip, column of `Roc.alarms` or `HIT`, change in its count).

    Frame `i` lies between the boundaries `edges[i]` and `edges[i + 1]`.
    """
    clip_at, in_clip, overall, covered, first_track, track_label = timeline

    def is_covered(start: int, stop: int, by: int, share: float) -> bool:
        seconds = covered[stop, by] - covered[start, by]
        return seconds > 1e-9 and _reaches(seconds, share, in_clip[stop] - in_clip[start])

    changes = [(0, 0, 0, 0)]  # This first row only tells numba the type.
    coverage = np.zeros(truth.shape[1])
    other_end = np.arange(len(edges))  # For each edge of a detection, its other edge.
    clips = len(first_track) - 1
    for frame in order:
        first, last = other_end[frame], other_end[frame + 1]
        other_end[first], other_end[last] = last, first
        start, left, right, stop = edges[first], edges[frame], edges[frame + 1], edges[last]
        clip = clip_at[start]

        relevant = is_covered(start, stop, label, dtc)
        before = is_covered(start, left, label, dtc)
        after = is_covered(right, stop, label, dtc)
        hits = 0
        for low, high, was in ((start, left, before), (left, right, False), (right, stop, after)):
            if was != relevant and low < high:
                onset, offset = overall[low], overall[high]
                hits += _cover(truth, coverage, onset, offset, relevant - was, gtc)
        if hits:
            changes.append((frame, clip, HIT, hits))

        false_before, false_after = start < left and not before, right < stop and not after
        alarms = (not relevant) - false_before - false_after
        if alarms:
            changes.append((frame, clip, clip, alarms))
        if not cttc:
            continue
        for track in range(first_track[clip], first_track[clip + 1]):
            other = track_label[track]
            if other != label:
                crossings = int(not relevant and is_covered(start, stop, other, cttc))
                crossings -= false_before and is_covered(start, left, other, cttc)
                crossings -= false_after and is_covered(right, stop, other, cttc)
                if crossings:
                    changes.append((frame, clip, clips + track, crossings))
    return np.array(changes)[1:]


def _roc(reference: Reference, settings: Psds, per_class: list[np.ndarray]) -> Roc:
    rows, bounds = [np.empty(0, int)], [0]
    for changes in per_class:
        rows.append(bounds[-1] + _candidate_rows(changes))
        bounds.append(rows[-1].max(initial=bounds[-1] - 1) + 1)
    row = np.concatenate(rows)
    _, clip, column, change = np.concatenate([np.empty((0, 4), int), *per_class]).T
    hit, clips = column == HIT, len(reference.filenames)
    hits = SparseCounts(row[hit], clip[hit], (bounds[-1], clips), change[hit])
    shape = bounds[-1], clips + len(reference.track_clip)
    alarms = SparseCounts(row[~hit], column[~hit], shape, change[~hit])
    return Roc(reference, settings, np.array(bounds), hits, alarms, holds_changes=True)


def _candidate_rows(changes: np.ndarray) -> np.ndarray:
    """Pool `changes` into rows that end only at thresholds which can lie on the curve.

    Whatever the clips' weights, a threshold is off the curve if it gains nothing over the previous
    one, or if the next one loses nothing.
    """
    threshold, _, column, change = changes.T
    is_gain = (column == HIT) == (change > 0)
    gains, losses = np.bincount(threshold, is_gain) > 0, np.bincount(threshold, ~is_gain) > 0
    return np.append(0, np.cumsum(gains[:-1] & losses[1:]))[threshold]
