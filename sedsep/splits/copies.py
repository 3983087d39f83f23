"""Finding copies by how they sound: fingerprints propose pairs, and the waveforms decide."""

from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np

from sedsep.audio.files import audio_info
from sedsep.errors import UserError
from sedsep.files import signature
from sedsep.progress import progress
from sedsep.splits.fingerprints import (
    CODEC_PADDING,
    FLOOR,
    SAMPLE_RATE,
    Sound,
    duration_of,
    fingerprint_all,
    read_blocks,
    read_excerpts,
    samples_digest,
    short_time_spectra,
    similar_pairs,
)

CANDIDATE_BITS = 84
"""Sounds whose fingerprints differ in at most this many bits are compared."""
MOST_REJECTIONS = 3
"""A sound is compared with its closest candidates only, so that look-alikes cost linear time."""
LEAST_CORRELATION = 0.85
LEAST_WHITENED_CORRELATION = 0.6
LEAST_LOW_BAND_SHARE = 0.01

Key = TypeVar("Key", bound=Hashable)


class Clusters(Generic[Key]):
    """Disjoint sets (union-find). A key that was never joined is a cluster of its own."""

    def __init__(self) -> None:
        self._parents: dict[Key, Key] = {}

    def root(self, key: Key) -> Key:
        while (parent := self._parents.get(key, key)) != key:
            self._parents[key] = self._parents.get(parent, parent)
            key = parent
        return key

    def join(self, key: Key, other: Key) -> None:
        """The joined cluster keeps the root of `other`."""
        self._parents[self.root(key)] = self.root(other)


def find_originals(sounds: Iterable[Sound]) -> dict[Sound, Sound]:
    """For each sound, the first of which it is a copy, or itself. Silence is nobody's copy."""
    unique = list(dict.fromkeys(sounds))
    fingerprints = fingerprint_all(unique)
    clusters, rejections = Clusters[int](), Counter[int]()
    # Exact copies first: that is quick, and works however many sounds share a fingerprint.
    counts, firsts = Counter(fingerprints), dict[bytes, int]()
    for index, fingerprint in enumerate(fingerprints):
        if fingerprint and counts[fingerprint] > 1:
            with suppress(UserError):
                clusters.join(index, firsts.setdefault(samples_digest(unique[index]), index))
    distinct = [each if clusters.root(i) == i else "" for i, each in enumerate(fingerprints)]
    pairs = similar_pairs(distinct, CANDIDATE_BITS)[["first", "second"]]
    for first, second in progress(pairs.to_numpy().tolist(), "Looking for copies"):
        earlier, later = sorted((clusters.root(first), clusters.root(second)))
        if earlier == later or max(rejections[first], rejections[second]) >= MOST_REJECTIONS:
            continue
        if is_copy(unique[first], unique[second]):
            clusters.join(later, earlier)
        else:
            rejections.update((first, second))
    return {sound: unique[clusters.root(index)] for index, sound in enumerate(unique)}


def is_copy(first: Sound, second: Sound) -> bool:
    """Whether the waveforms agree from start to end, apart from gain, delay and coding noise."""
    try:
        # In one order, since splitting and checking meet the sounds in different orders.
        first, second = sorted((first, second))
        return _is_copy(first, second, signature([*first, *second]))
    except (UserError, OSError):
        return False


@lru_cache(maxsize=2**18)
def _is_copy(first: Sound, second: Sound, _signature: str) -> bool:
    """Cached until the files change, since splitting and checking both ask for it."""
    seconds = max(duration_of(first), duration_of(second))
    rate = _rate_to_compare_at(first, second)
    blocks = zip(*(read_blocks(sound, seconds, rate) for sound in (first, second)), strict=True)
    agreed = disagreed = 0
    for one, other in blocks:
        if one.any() and other.any():
            plain, whitened = _correlations(one, other, rate)
            agrees = plain >= LEAST_CORRELATION and whitened >= LEAST_WHITENED_CORRELATION
            agreed, disagreed = agreed + agrees, disagreed + (not agrees)
        # A codec may garble a very quiet block of a long recording.
        if disagreed > 1 + agreed // 4:
            return False
    return agreed > 3 * disagreed


def _rate_to_compare_at(first: Sound, second: Sound) -> int:
    """The fingerprints' own rate, unless next to nothing of the sound lies in their band."""
    common = min(audio_info(path).sample_rate for path in (*first, *second))
    low, whole = (np.mean(read_excerpts(first, rate) ** 2) for rate in (SAMPLE_RATE, common))
    return SAMPLE_RATE if low > LEAST_LOW_BAND_SHARE * whole else common


def _correlations(one: np.ndarray, other: np.ndarray, rate: int) -> tuple[float, float]:
    """At the best delay: the correlation, and the same with quiet parts weighted like loud ones.

    A recorder's hum or a synthetic tone makes the first high for different recordings, and a
    shared background makes the second high. Only copies score high on both.
    """
    one, other = (each / abs(each).max() for each in (one, other))
    one, other = _aligned(one - one.mean(), other - other.mean(), rate)
    spectra = short_time_spectra(one), short_time_spectra(other)
    power = sum(abs(each) ** 2 / (np.mean(abs(each) ** 2) + 1e-30) for each in spectra)
    weights = (power + 100 * FLOOR) ** -0.5
    return _cosine(*spectra), _cosine(*(each * weights for each in spectra))


def _aligned(one: np.ndarray, other: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """`other` is delayed to match `one`, to a fraction of a sample."""
    from scipy import fft  # Slow to import.

    reach, steps = min(round(CODEC_PADDING * rate), len(one) // 2), 4
    size = 1 << (len(one) + reach).bit_length()
    spectrum = fft.rfft(other, size)
    cross = fft.rfft(one, size) * spectrum.conj()
    # Partly whitened, since a tone alone matches at every period.
    matches = abs(fft.irfft(cross / (np.sqrt(abs(cross)) + 1e-20), steps * size))
    lags = np.arange(-steps * reach, steps * reach + 1)
    delay = lags[matches[lags].argmax()] / steps
    phase = (-2 * np.pi * (fft.rfftfreq(size) * delay % 1)).astype(np.float32)
    shifted = fft.irfft(spectrum * (np.cos(phase) + 1j * np.sin(phase)), size)
    return one, shifted[: len(one)].astype(np.float32)


def _cosine(one: np.ndarray, other: np.ndarray) -> float:
    return float(abs(np.vdot(one, other)) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-30))
