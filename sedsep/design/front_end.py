"""Choosing the spectrogram's window, hop and bands."""

import math

import pandas as pd

from sedsep.design.band import find_band
from sedsep.design.choices import Choices, time_text
from sedsep.design.events import EventStatistics
from sedsep.design.sample_rate import HIGHEST_AUDIBLE_RATE

SPECTRA_PER_FRAME = 2
"""The general preset's encoder makes one frame of this many spectra."""
LONGEST_WINDOW = 0.064
FEWEST_WINDOW_SAMPLES = 64
MELS, FEWER_MELS = 64, 32
MEL_BEND_HERTZ = 700


def hop_samples(frame_seconds: float, rate: int) -> int:
    return max(round(frame_seconds * rate / SPECTRA_PER_FRAME), 1)


def choose_front_end(
    detector: Choices,
    events: EventStatistics,
    sounds: pd.DataFrame,
    frame_seconds: float,
    rate: int,
    channel: int | None,
) -> bool:
    """Set the keys under `features`. Returns whether the band ends below half of the rate."""
    hop = hop_samples(frame_seconds, rate)
    reason = f"since a tenth of the events last under {time_text(events.short_length)}"
    if events.short_gap < events.short_length:
        reason = f"since a tenth of the gaps between events are under {time_text(events.short_gap)}"
    frame = time_text(SPECTRA_PER_FRAME * hop / rate)
    detector.announce(f"Frames: {frame}", {"features.hop": hop}, reason)

    # An FFT is quickest on a power of two.
    samples = 2 ** round(math.log2(min(2 * frame_seconds, LONGEST_WINDOW) * rate))
    window = max(samples, FEWEST_WINDOW_SAMPLES)
    window *= 2 if window < 2 * hop else 1
    reason = "which tells frequencies apart without blurring the events' edges"
    detector.announce(f"Window: {time_text(window / rate)}", {"features.window": window}, reason)

    bin_width = rate / window
    low, high = find_band(sounds, rate, window, channel)
    # Every band needs a bin of its own.
    high = min(max(high, low + FEWER_MELS * bin_width), rate / 2)
    low = max(min(low, high - FEWER_MELS * bin_width), 0)
    low, high = math.floor(low), math.floor(high)
    is_narrowed = high < rate // 2
    band = {"features.min_frequency": low} | (
        {"features.max_frequency": high} if is_narrowed else {}
    )
    reason = "where the labelled sounds rise above their background, with a margin"
    detector.announce(f"Band: {low} to {high} Hz", band, reason)

    mels = MELS if high - low >= MELS * bin_width else FEWER_MELS
    ratio = (high + MEL_BEND_HERTZ) / (low + MEL_BEND_HERTZ)
    narrowest = (low + MEL_BEND_HERTZ) * (ratio ** (1 / (mels + 1)) - 1)
    scale, reason = "htk", "as the window resolves"
    if high > HIGHEST_AUDIBLE_RATE / 2:
        scale, reason = "linear", "since the mel scale has few bands for ultrasound"
    elif narrowest < bin_width / 2:
        scale, reason = "linear", "since the window is too short for the lowest mel bands"
    title = f"Bands: {mels} on the {'mel' if scale == 'htk' else scale} scale"
    detector.announce(title, {"features.mels": mels, "features.mel_scale": scale}, reason)
    return is_narrowed
