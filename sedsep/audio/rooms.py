"""Room impulse responses."""

import numpy as np

from sedsep.audio.filters import white_noise

FIRST_REFLECTION_SECONDS = 0.003
FLOOR_DB = 50


def room_response(
    decay: float, direct_db: float, sample_rate: int, rng: np.random.Generator
) -> np.ndarray:
    """A response of unit energy: the direct sound at sample 0, then decaying noise.

    The noise falls by 60 dB in `decay` seconds and has `direct_db` less energy than the direct
    sound. It ends where what is left of it lies 50 dB below the whole.
    """
    samples = max(1, round(decay * (FLOOR_DB - max(direct_db, 0)) / 60 * sample_rate))
    envelope = np.exp(
        np.arange(samples, dtype=np.float32) * float(-np.log(1000) / decay / sample_rate)
    )
    tail = white_noise(samples, rng) * envelope
    direct_share = 1 / (1 + 10 ** (-direct_db / 10))
    gap = round(FIRST_REFLECTION_SECONDS * sample_rate)
    response = np.zeros(gap + samples, np.float32)
    response[0] = direct_share**0.5
    response[gap:] = tail * ((1 - direct_share) / np.square(tail).sum()) ** 0.5
    return response
