"""Finding the frequencies at which labelled sounds stand out from their background."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sedsep.audio.files import read_audio
from sedsep.errors import UserError

EXAMPLES_PER_CLASS = 24
MAX_EXAMPLE_SECONDS = 5.0
CONTEXT_WINDOWS = 40
BACKGROUND_QUANTILE = 0.3
LEAST_RISE_DB = 4.0
"""A smaller rise above the background may be chance."""
RISE_SHARE = 0.25
"""A class reaches as far as it has this share of its highest rise, in decibels."""
MARGIN = 1.5
"""The band is widened by this factor at each end, for sounds that the examples lack."""
NARROW_RATIO = 4.0
"""A class is narrow if it spans less than this ratio of frequencies: two octaves."""


class Band(NamedTuple):
    low: float
    high: float
    classes_are_narrow: bool


def find_band(sounds: pd.DataFrame, rate: int, window: int, channel: int | None) -> Band:
    """The frequencies that any class needs. If a class is too faint to tell, that is all of them.

    `sounds` has a row for each event: its `path`, `start`, `duration` and `label`.
    """
    frequencies, spans = np.fft.rfftfreq(window, 1 / rate)[1:-1], []
    for _, rows in sounds.groupby("label"):
        examples = rows.iloc[:: -(-len(rows) // EXAMPLES_PER_CLASS)].itertuples()
        rises = [_rise(e.path, e.start, e.duration, rate, window, channel) for e in examples]
        # The upper quartile keeps a band that only some of a class's sounds use.
        rise = np.quantile(rises, 0.75, axis=0)
        # Unsteady noise makes every frequency seem to rise a little.
        rise -= min(rise.min(), LEAST_RISE_DB)
        needed = frequencies[rise >= max(RISE_SHARE * rise.max(), LEAST_RISE_DB)]
        spans += [(needed[0], needed[-1])] if len(needed) else []
    lows, highs = np.reshape(spans, (-1, 2)).T
    are_narrow = bool(2 * np.sum(highs < NARROW_RATIO * lows) > len(spans))
    if len(spans) < sounds["label"].nunique():
        return Band(0.0, rate / 2, are_narrow)
    low = 0.0 if lows.min() == frequencies[0] else lows.min() / MARGIN
    return Band(low, min(highs.max() * MARGIN, rate / 2), are_narrow)


def _rise(
    path: str, start: float, duration: float, rate: int, window: int, channel: int | None
) -> np.ndarray:
    """How many decibels each frequency of one sound lies above the audio around it."""
    duration = min(duration, MAX_EXAMPLE_SECONDS)
    context = max(CONTEXT_WINDOWS * window / rate, duration)
    before = min(start, context)
    try:
        waveform = read_audio(path, rate, start - before, before + duration + context, channel)
    except UserError:
        waveform = np.zeros(0)  # `sedsep check` reports it.
    frames = waveform[: len(waveform) // window * window].reshape(-1, window)
    # The first and the last bin are real numbers, so noise is distributed otherwise in them.
    power = np.abs(np.fft.rfft(frames * np.hanning(window))[:, 1:-1]) ** 2 + 1e-12
    inside = power[int(before * rate) // window : int((before + duration) * rate) // window + 1]
    if not len(inside):
        return np.zeros(window // 2 - 1)
    # In steady noise, a bin's power is exponentially distributed, which gives its mean.
    background = np.quantile(power, BACKGROUND_QUANTILE, axis=0) / -np.log1p(-BACKGROUND_QUANTILE)
    return (10 * np.log10(inside.mean(0) / background)).clip(0)
