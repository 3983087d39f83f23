"""Audio fingerprints that survive a change of sample rate, gain or lossy coding.

A fingerprint is text: the duration in seconds, a colon and 256 bits in hexadecimal. The bits are
the signs of fixed random projections of a coarse spectrogram, so copies differ in few of them and
unrelated sounds in about half. Neither the audio nor its name can be recovered from them.

Fingerprints are stored in recipes and model files. Changing how they are computed makes sedsep
forget what those have seen.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from multiprocessing.pool import ThreadPool

import numpy as np
import pandas as pd

from sedsep.audio.files import audio_info, fit_length, read_audio
from sedsep.errors import UserError
from sedsep.files import signature
from sedsep.progress import progress

Sound = tuple[str, ...]
"""The paths of the files that add up to a sound: one recording, or a mixture's stems."""

BITS = 256
SAMPLE_RATE = 8000
"""Copies at any usual rate and bit rate have kept the band below half of this."""
EXCERPTS, EXCERPT_SECONDS = 4, 4.0
"""A longer sound is fingerprinted from this many excerpts, spread over it."""
BLOCK_SAMPLES = 2**18 - 2**12
WINDOW = 256
TIME_CELLS, BANDS = 16, 32
FLOOR = 1e-5
"""Power below this share of the mean counts as silence: codecs do not keep it."""
CODEC_PADDING = 0.2
"""Seconds by which a codec may delay or lengthen a copy."""
SORTINGS, NEIGHBOURS = 96, 4
THREADS = 4


def fingerprint_all(sounds: Iterable[Sound]) -> list[str]:
    """The fingerprint of each sound. That of a silent or unreadable one is empty."""
    sounds = list(sounds)
    unique = list(dict.fromkeys(sounds))
    with ThreadPool(THREADS) as pool:
        results = pool.imap(_fingerprint_if_readable, unique, chunksize=8)
        found = dict(
            zip(unique, progress(results, "Fingerprinting", total=len(unique)), strict=True)
        )
    return [found[sound] for sound in sounds]


def similar_pairs(fingerprints: Sequence[str], most_bits: int) -> pd.DataFrame:
    """Pairs of equally long sounds that differ in at most `most_bits`, the closest first.

    The columns `first` and `second` are positions in `fingerprints`. To avoid comparing all pairs,
    fingerprints are sorted by many random choices of their bits, and each is compared with its
    neighbours (Charikar, 2002). This takes time in proportion to n log n.
    """
    positions = np.flatnonzero([bool(each) for each in fingerprints])
    seconds, packed = unpack([fingerprints[position] for position in positions])
    bits, words = np.unpackbits(packed, axis=1), packed.view(np.uint64)
    random, found = np.random.default_rng(0), []
    for _ in range(SORTINGS):
        keys = np.packbits(bits.take(random.permutation(BITS)[:32], axis=1), axis=1)
        order = np.argsort(keys.view(">u4")[:, 0], kind="stable")
        ordered = words[order]
        for step in range(1, NEIGHBOURS + 1):
            distances = np.bitwise_count(ordered[:-step] ^ ordered[step:]).sum(1, dtype=int)
            near = np.flatnonzero(distances <= most_bits)
            near = near[abs(seconds[order[near]] - seconds[order[near + step]]) <= CODEC_PADDING]
            pairs = np.sort(positions[order[np.stack([near, near + step], 1)]], axis=1)
            found.append(np.column_stack([distances[near], pairs]))
    table = pd.DataFrame(np.concatenate(found), columns=["bits", "first", "second"])
    return table.drop_duplicates().sort_values(list(table), ignore_index=True)


def pack(seconds: float, bits: bytes) -> str:
    return f"{seconds:.2f}:{bits.hex()}"


def unpack(fingerprints: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The durations `[sound]`, and the bits as bytes `[sound, byte]`."""
    parts = [each.partition(":") for each in fingerprints]
    bits = np.frombuffer(bytes.fromhex("".join(part[2] for part in parts)), np.uint8)
    return np.array([float(part[0]) for part in parts]), bits.reshape(-1, BITS // 8)


def duration_of(sound: Sound) -> float:
    return max(audio_info(path).duration for path in sound)


def read_blocks(sound: Sound, seconds: float, rate: int = SAMPLE_RATE) -> Iterator[np.ndarray]:
    """The first `seconds` of a sound, in blocks of equal length."""
    count = int(np.ceil(seconds * rate / BLOCK_SAMPLES))
    return (_read(sound, index * seconds / count, seconds / count, rate) for index in range(count))


def read_excerpts(sound: Sound, rate: int = SAMPLE_RATE) -> np.ndarray:
    """A short sound whole, or excerpts of a long one, end to end."""
    if (seconds := duration_of(sound)) <= EXCERPTS * EXCERPT_SECONDS:
        return _read(sound, 0, seconds, rate)
    starts = np.linspace(0, seconds - EXCERPT_SECONDS, EXCERPTS)
    return np.concatenate([_read(sound, start, EXCERPT_SECONDS, rate) for start in starts])


def samples_digest(sound: Sound) -> bytes:
    """Equal for sounds that have the same samples, and empty for silence."""
    digest, is_silent = hashlib.sha256(), True
    for block in read_blocks(sound, duration_of(sound), audio_info(sound[0]).sample_rate):
        digest.update(block.tobytes())
        is_silent = is_silent and not block.any()
    return b"" if is_silent else digest.digest()


def short_time_spectra(waveform: np.ndarray) -> np.ndarray:
    """`[frame, bin]`. Even the shortest sound gets a few frames for each cell."""
    from scipy import fft  # Slow to import, but far quicker than NumPy's in float32.

    hop = np.clip(len(waveform) // (4 * TIME_CELLS), 1, WINDOW // 2)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(waveform, WINDOW // 2), WINDOW)
    return fft.rfft(frames[::hop] * np.hanning(WINDOW).astype(np.float32))


def _read(sound: Sound, start: float, seconds: float, rate: int) -> np.ndarray:
    samples = max(1, round(seconds * rate))
    parts = [fit_length(read_audio(path, rate, start, seconds), samples) for path in sound]
    return np.sum(parts, axis=0)


def _fingerprint_if_readable(sound: Sound) -> str:
    try:
        return _fingerprint(sound, signature(sound))
    except (UserError, OSError):
        return ""  # The checks of the audio name the file and its fault.


@lru_cache(maxsize=2**18)
def _fingerprint(sound: Sound, _signature: str) -> str:
    """Cached until the files change, since splitting and checking both ask for it."""
    if (waveform := read_excerpts(sound)).any():
        bits = np.packbits(_projections() @ _texture(waveform) > 0).tobytes()
    else:
        # A stem may be silent in all its excerpts. Its exact copies can still be recognised.
        bits = samples_digest(sound)
    return pack(duration_of(sound), bits) if bits else ""


def _texture(waveform: np.ndarray) -> np.ndarray:
    """How each cell of a coarse spectrogram differs from its neighbours in time and frequency."""
    waveform = waveform / abs(waveform).max()
    # Trimming takes off the silence that a codec adds at either end.
    audible = np.flatnonzero(abs(waveform) >= 0.1 * np.sqrt(np.mean(waveform**2)))
    power = abs(short_time_spectra(waveform[audible[0] : audible[-1] + 1])) ** 2
    frames = np.linspace(0, 1, len(power))
    cells = _triangles(frames, TIME_CELLS) @ power @ _band_weights().T
    levels = np.log(cells + FLOOR * cells.mean() + 1e-30)
    changes = np.diff(np.diff(levels, axis=0), axis=1).ravel()
    # Limited, so that two recordings of one loud call still differ by their backgrounds.
    return np.tanh(changes / (np.quantile(abs(changes), 0.6) + 1e-9))


def _triangles(places: np.ndarray, count: int) -> np.ndarray:
    """`[cell, place]`: weights of `count` overlapping cells that cover the places from 0 to 1."""
    centres = np.arange(1, count + 1)[:, None]
    return (1 - abs(places * (count + 1) - centres)).clip(0).astype(np.float32)


@cache
def _band_weights() -> np.ndarray:
    """Bands from 30 Hz to 3.6 kHz, which are narrower at the low end."""
    low, high, corner = 30, 3600, 1000
    warped = np.log(np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE) + corner) - np.log(low + corner)
    return _triangles(warped / np.log((high + corner) / (low + corner)), BANDS)


@cache
def _projections() -> np.ndarray:
    """`[bit, cell]` of -1 and 1. From a hash, since NumPy's random streams may change."""
    cells = (TIME_CELLS - 1) * (BANDS - 1)
    noise = np.frombuffer(hashlib.shake_128(b"sedsep").digest(BITS * cells // 8), np.uint8)
    return np.unpackbits(noise).reshape(BITS, cells).astype(np.float32) * 2 - 1
