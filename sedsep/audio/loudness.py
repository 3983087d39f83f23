"""Integrated loudness after ITU-R BS.1770, with the filters and blocks that pyloudnorm uses."""

import math
from functools import cache

import numba
import numpy as np

BLOCK_SECONDS = 0.4
STEPS_PER_BLOCK = 4
OFFSET_DB = -0.691
ABSOLUTE_GATE = 10 ** ((-70 - OFFSET_DB) / 10)
RELATIVE_GATE = 0.1
SHORTEST_SECONDS = 0.5


def integrated_loudness(waveform: np.ndarray, sample_rate: int) -> float:
    """LUFS of `[sample]`; minus infinity if no block passes the gate at -70 LUFS.

    A sound under half a second is repeated until it is that long, as in Scaper.
    """
    if (repeats := math.ceil(SHORTEST_SECONDS * sample_rate / len(waveform))) > 1:
        waveform = np.tile(waveform, repeats)
    return _gated_loudness(waveform, sample_rate, _k_weighting(sample_rate))


@numba.njit(cache=True)
def peak(waveform: np.ndarray) -> float:
    """The largest magnitude in a contiguous float32 `[sample]`."""
    # Without its sign bit a float is ordered as an integer is, and that maximum is vectorised.
    bits, largest = waveform.view(np.int32), np.int32(0)
    for sample in range(len(bits)):
        largest = max(largest, np.int32(bits[sample] & 0x7FFFFFFF))
    return float(np.int32(largest).view(np.float32))


@numba.njit(cache=True, nogil=True)
def _gated_loudness(waveform: np.ndarray, sample_rate: int, biquads: tuple) -> float:
    step = BLOCK_SECONDS / STEPS_PER_BLOCK
    blocks = round((len(waveform) / sample_rate - BLOCK_SECONDS) / step) + 1
    edges = BLOCK_SECONDS * (np.arange(blocks + STEPS_PER_BLOCK) / STEPS_PER_BLOCK) * sample_rate
    energy = _weighted_energy(waveform, biquads, edges.astype(np.int64))
    power = (energy[STEPS_PER_BLOCK:] - energy[:blocks]) / (BLOCK_SECONDS * sample_rate)
    power = power[power > ABSOLUTE_GATE]
    if not len(power):
        return -math.inf
    return OFFSET_DB + 10 * math.log10(power[power > RELATIVE_GATE * power.mean()].mean())


@cache
def _k_weighting(sample_rate: int) -> tuple[float, ...]:
    """b0, b1, b2, a1, a2 of a 4 dB shelf at 1500 Hz, then of a high-pass at 38 Hz."""
    gain, angle = 10 ** (4 / 40), 2 * math.pi * 1500 / sample_rate
    cos, slope = math.cos(angle), math.sqrt(2 * gain) * math.sin(angle)
    above, below = gain + 1 + (gain - 1) * cos, gain + 1 - (gain - 1) * cos
    shelf = np.array(
        [
            gain * (above + slope),
            -2 * gain * (gain - 1 + (gain + 1) * cos),
            gain * (above - slope),
            2 * (gain - 1 - (gain + 1) * cos),
            below - slope,
        ]
    )
    angle = 2 * math.pi * 38 / sample_rate
    cos, sin = math.cos(angle), math.sin(angle)
    high_pass = np.array([(1 + cos) / 2, -1 - cos, (1 + cos) / 2, -2 * cos, 1 - sin])
    return (*shelf / (below + slope), *high_pass / (1 + sin))


@numba.njit(cache=True, fastmath={"contract"})
def _weighted_energy(waveform: np.ndarray, biquads: tuple, edges: np.ndarray) -> np.ndarray:
    """The energy of the filtered waveform before each of `edges`, in one pass."""
    b0, b1, b2, a1, a2, d0, d1, d2, c1, c2 = biquads
    x1 = x2 = y1 = y2 = z1 = z2 = total = 0.0
    energy = np.zeros(len(edges))
    for edge in range(1, len(edges)):
        for x in waveform[edges[edge - 1] : edges[edge]]:
            # The tiny terms keep the states from decaying into slow, denormal numbers.
            y = 1e-30 + b0 * x + b1 * x1 + b2 * x2 - a2 * y2 - a1 * y1
            z = 1e-30 + d0 * y + d1 * y1 + d2 * y2 - c2 * z2 - c1 * z1
            x1, x2, y1, y2, z1, z2 = x, x1, y, y1, z, z1
            total += z * z
        energy[edge] = total
    return energy
