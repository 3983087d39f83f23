"""Convolution, equalisation and coloured noise, in float32."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

EQUALISER_SECONDS = 0.016
LOWEST_HZ = 60.0
FFT_LANES = 4
"""SciPy transforms this many rows at once, and any remaining rows three times more slowly."""


def convolve(waveform: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The full convolution, by overlap-add: many short transforms beat one long one."""
    rows, size = _cheapest_blocks(len(waveform), len(response))
    hop = size - len(response) + 1
    blocks = np.zeros((rows, size), np.float32)
    whole, rest = divmod(len(waveform), hop)
    blocks[:whole, :hop] = waveform[: whole * hop].reshape(whole, hop)
    blocks[whole, :rest] = waveform[whole * hop :]
    # The response goes in the last row, so that one call transforms it with the blocks.
    blocks[-1, : len(response)] = response
    spectra = fft.rfft(blocks)
    spectra[:-1] *= spectra[-1]
    result = np.zeros(rows * hop + size, np.float32)
    for index, block in enumerate(fft.irfft(spectra, size)[:-1]):
        result[index * hop : index * hop + size] += block
    return result[: len(waveform) + len(response) - 1]


def _cheapest_blocks(samples: int, taps: int) -> tuple[int, int]:
    """The number of rows and their FFT size. Few sizes are used, since SciPy caches few plans."""
    least = 2 ** max(taps.bit_length() - 2, 7)
    sizes = [size for step in (3, 4, 6, 8, 12, 16, 24) if (size := step * least) > taps]
    shapes = [
        (math.ceil((samples / (size - taps + 1) + 1) / FFT_LANES) * FFT_LANES, size)
        for size in sizes
    ]
    return min(shapes, key=math.prod)


def equalise(waveform: np.ndarray, sample_rate: int, gains_db: Sequence[float]) -> np.ndarray:
    """Filter, without delay, by a smooth curve through gains at evenly spaced octaves.

    The first gain is at 60 Hz and the last at half the sample rate.
    """
    half = round(EQUALISER_SECONDS * sample_rate / 2)
    octaves = np.log2(np.maximum(fft.rfftfreq(2 * half, 1 / sample_rate), LOWEST_HZ))
    curve = np.interp(octaves, np.linspace(octaves[0], octaves[-1], len(gains_db)), gains_db)
    taps = np.roll(fft.irfft(10 ** (curve / 20)), half) * np.hanning(2 * half + 1)[:-1]
    return convolve(waveform, taps)[half : half + len(waveform)]


def coloured_noise(
    samples: int, sample_rate: int, exponent: float, rng: np.random.Generator
) -> np.ndarray:
    """Noise whose power falls as frequency ** -exponent above 60 Hz: 0 is white, 1 pink."""
    fall_db = 10 * exponent * np.log10(sample_rate / 2 / LOWEST_HZ)
    return equalise(white_noise(samples, rng), sample_rate, (0, -fall_db))


def white_noise(samples: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform noise, which is several times quicker to draw than Gaussian."""
    return rng.random(samples, np.float32) - np.float32(0.5)
