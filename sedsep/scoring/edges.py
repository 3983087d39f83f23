"""Onsets and offsets that are finer than a frame."""

import numpy as np

from sedsep.labels.frames import DECIMALS

LEAST_STEP = 0.05
"""A smaller change of the scores does not show where an edge lies."""
# Under half a frame, so that neither an event nor a gap can vanish.
LARGEST_SHIFT = 0.49
FEWEST_EDGES, CLEAR_STANDARD_ERRORS = 30, 3


def edge_shifts(tracks: np.ndarray, times: np.ndarray, delays: tuple[float, float]) -> np.ndarray:
    """How many seconds after the start of each position an edge near there really lies.

    `tracks` and `times` are as in `FrameScores`. A score is read as the share of its frame that an
    event covers, so the edge lies where a sharp step would cover as much of the frames beside it.
    Then the `delays` of onsets and of offsets, in seconds, are taken off.
    """
    shifts, lengths = np.zeros(tracks.shape, np.float32), np.diff(times, append=0).clip(0)
    for shift, track in zip(shifts, tracks, strict=True):
        # NaN lies between clips, and leaves an edge at a clip's end where it is.
        padded = np.pad(np.where(np.isfinite(track), track, np.nan), (2, 1), constant_values=np.nan)
        earlier, before, after, later = (padded[i : i + len(track)] for i in range(4))
        is_rising = after > before
        first = np.where(is_rising, np.fmin(earlier, before), np.fmax(earlier, before))
        step = np.where(is_rising, np.fmax(after, later), np.fmin(after, later)) - first
        step[np.abs(step) < LEAST_STEP] = np.nan
        seconds = (1 - (before + after - 2 * first) / step) * lengths - np.where(is_rising, *delays)
        shift[:] = np.nan_to_num(seconds).clip(-LARGEST_SHIFT * lengths, LARGEST_SHIFT * lengths)
    return shifts


def typical_delay(errors: np.ndarray) -> float:
    """The median of the edges' `errors`, or 0 if chance would explain it."""
    if len(errors) < FEWEST_EDGES:
        return 0.0
    # Without a delay, an edge is as likely to be late as early (the sign test).
    is_clear = abs(np.sign(errors).sum()) > CLEAR_STANDARD_ERRORS * np.sqrt(len(errors))
    return round(float(np.median(errors)), DECIMALS) if is_clear else 0.0
