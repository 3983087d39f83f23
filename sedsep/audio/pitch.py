"""Changing pitch and speed: overlap-add of similar segments (WSOLA), then resampling."""

import numba
import numpy as np
import soxr

from sedsep.audio.files import fit_length

# The timings of SoX's `pitch`.
SEGMENT_SECONDS = 0.082
SEARCH_SECONDS = 0.01468
OVERLAP_SECONDS = 0.012
COARSE_RATE = 16000


def shift_pitch(
    waveform: np.ndarray, sample_rate: int, semitones: float, speed: float = 1.0
) -> np.ndarray:
    """Shift the pitch at a constant duration, and play the result at `speed`, as a tape would."""
    samples = max(1, round(len(waveform) / speed))
    ratio = 2 ** (semitones / 12)
    if ratio != 1:
        timings = (SEGMENT_SECONDS, SEARCH_SECONDS, OVERLAP_SECONDS)
        segment, search, overlap = (round(seconds * sample_rate) for seconds in timings)
        stride = max(1, sample_rate // COARSE_RATE)
        waveform = _stretch(waveform, ratio, segment - overlap, search, overlap, stride)
    if ratio * speed != 1:
        waveform = soxr.resample(waveform, ratio * speed, 1, "MQ")
    return fit_length(waveform, samples)


@numba.njit(cache=True, fastmath=True, nogil=True)
def _stretch(
    waveform: np.ndarray, ratio: float, hop: int, search: int, overlap: int, stride: int
) -> np.ndarray:
    """`ratio` times as long: each segment is cut where it best continues the one before."""
    samples = round(len(waveform) * ratio)
    segments = samples // hop + 1
    padded = np.zeros(int(segments * hop / ratio) + hop + 2 * search + overlap, np.float32)
    padded[search : search + len(waveform)] = waveform
    stretched = np.empty((segments, hop), np.float32)
    start = search
    for index in range(segments):
        # Unit-stride slices let the compiler vectorise the loops below.
        tail = padded[start + (hop if index else 0) :][:overlap]
        if index:
            # The last segments start earlier, since running past the end would leave a click.
            latest = len(waveform) - min(hop + overlap, samples - index * hop)
            earliest = max(min(round(index * hop / ratio) + search // 2, latest), search // 2)
            start = _best_match(padded, tail, earliest, earliest + search, stride)
            start = _best_match(padded, tail, start - stride + 1, start + stride, 1)
        source, target = padded[start : start + hop], stretched[index]
        for sample in range(hop):
            target[sample] = source[sample]
        for sample in range(overlap):
            target[sample] += (tail[sample] - source[sample]) * (1 - sample / overlap)
    return stretched.ravel()[:samples]


@numba.njit(cache=True, fastmath=True)
def _best_match(waveform: np.ndarray, tail: np.ndarray, first: int, stop: int, stride: int) -> int:
    best, least = first, np.float32(3e38)
    for start in range(first, stop, stride):
        candidate = waveform[start : start + len(tail)]
        error = np.float32(0)
        for sample in range(len(tail)):
            difference = candidate[sample] - tail[sample]
            error += difference * difference
        if error < least:
            best, least = start, error
    return best
