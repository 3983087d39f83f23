"""Choosing a new recipe's sample rate, so that its labelled sounds can be heard."""

import logging
import statistics

import numpy as np
import pandas as pd

from sedsep.audio.files import audio_info, read_audio
from sedsep.errors import UserError
from sedsep.limits import MAX_RECIPE_RATE, MIN_RECIPE_RATE
from sedsep.progress import progress

logger = logging.getLogger(__name__)

HIGHEST_AUDIBLE_RATE = 48_000
EXAMPLES_PER_CLASS = 12
MIN_LOST_SHARE = 0.25
"""The rate is raised for a class if this share of its examples would be lost."""
MAX_EXAMPLE_SECONDS = 15.0
CONTEXT_SECONDS = 1.0
FRAME = 256
STANDS_OUT = 3
"""A frequency belongs to a sound if it has this many times the background's power."""


def choose_rate(
    paths: list[str], sounds: pd.DataFrame, given: int | None, channel: int | None
) -> int:
    """The `given` rate, or else the files' usual one, raised if a class lies above its band.

    `sounds` has a row for each labelled sound: its `path`, `start`, `duration` and `label`.
    """
    files = progress(list(dict.fromkeys(paths)), "Reading sample rates")
    rates = {path: audio_info(path).sample_rate for path in files}
    rate, reason = given or _usual_rate(list(rates.values())), "" if given else ", as in the audio"
    needs = _rates_needed(sounds, rates, rate, channel)
    if needs and not given:
        rate, reason = max(needs.values()), f", since {', '.join(needs)} would be lost at {rate} Hz"
    rate = min(max(rate, MIN_RECIPE_RATE), MAX_RECIPE_RATE)
    logger.info("Sample rate: %d Hz%s. The model hears up to %g kHz.", rate, reason, rate / 2000)
    if higher := sum(each > rate for each in rates.values()):
        message = "warning: %d of %d files reach up to %g kHz, and lose what lies above %g kHz."
        logger.warning(message, higher, len(rates), max(rates.values()) / 2000, rate / 2000)
    if needs and given:
        message = "warning: most of the sound of %s lies above %g kHz. It needs a rate of %d Hz."
        logger.warning(message, ", ".join(needs), rate / 2000, max(needs.values()))
    return rate


def _usual_rate(rates: list[int]) -> int:
    """The median. Beside audible rates, an ultrasonic one is taken only if a class needs it."""
    median = statistics.median_high(rates)
    audible = [rate for rate in rates if rate <= HIGHEST_AUDIBLE_RATE]
    return max(audible) if audible and median > HIGHEST_AUDIBLE_RATE else median


def _rates_needed(
    sounds: pd.DataFrame, rates: dict[str, int], rate: int, channel: int | None
) -> dict[str, int]:
    """For each class that would be lost at `rate`, the lowest of the files' rates that keeps it."""
    sounds = sounds.assign(rate=sounds["path"].map(rates))
    choices, needs = sorted(set(rates.values())), {}
    for label, rows in sounds[sounds["rate"] > rate].groupby("label"):
        examples = rows.iloc[:: -(-len(rows) // EXAMPLES_PER_CLASS)]
        bands = [
            _band(row.path, row.rate, row.start, row.duration, channel)
            for row in examples.itertuples()
        ]
        lost = [top for middle, top in bands if middle > rate / 2]
        if len(lost) >= MIN_LOST_SHARE * len(bands):
            needs[str(label)] = next(each for each in choices if each / 2 >= max(lost))
    return needs


def _band(
    path: str, rate: int, start: float, duration: float, channel: int | None
) -> tuple[float, float]:
    """The frequencies below which half, and nine tenths, of a labelled sound lie."""
    before = min(start, CONTEXT_SECONDS)
    duration = min(duration, MAX_EXAMPLE_SECONDS)
    try:
        waveform = read_audio(
            path, int(rate), start - before, before + duration + CONTEXT_SECONDS, channel
        )
    except UserError:
        return 0.0, 0.0  # `sedsep check` reports it.
    frames = waveform[: len(waveform) // FRAME * FRAME].reshape(-1, FRAME)
    power = np.abs(np.fft.rfft((frames - frames.mean(1, keepdims=True)) * np.hanning(FRAME))) ** 2
    first = int(before * rate) // FRAME
    inside = power[first : first + int(duration * rate) // FRAME + 1]
    if not inside.any():
        return 0.0, 0.0
    # Wind and traffic can have more power than a call, so each frequency is measured against its
    # own background. A steady sound that fills its file has none, and is judged by its power.
    spectrum = inside.mean(0)
    background = np.maximum(np.median(power, axis=0), 1e-6 * spectrum.max())
    standing_out = (spectrum / background - STANDS_OUT).clip(0)
    candidates = [(spectrum - STANDS_OUT * np.median(spectrum)).clip(0)]
    if standing_out.max() > STANDS_OUT:
        candidates.append(standing_out)
    return max(_quantiles(weights, rate) for weights in candidates)


def _quantiles(weights: np.ndarray, rate: int) -> tuple[float, float]:
    total = np.cumsum(weights)
    middle, top = np.searchsorted(total, [0.5 * total[-1], 0.9 * total[-1]]) * rate / FRAME
    return float(middle), float(top)
