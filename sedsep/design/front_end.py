"""Choosing the spectrogram's window, hop and bands."""

import math

from sedsep.design.band import Band
from sedsep.design.choices import Choices, time_text
from sedsep.design.events import EventStatistics
from sedsep.design.sample_rate import HIGHEST_AUDIBLE_RATE
from sedsep.limits import MAX_WINDOW_SAMPLES

SPECTRA_PER_FRAME = 2
"""The general preset's encoder makes one frame of this many spectra."""
LONGEST_WINDOW = 0.064
FEWEST_WINDOW_SAMPLES = 64
MELS, FEWER_MELS = 64, 32
MEL_BEND_HERTZ = 700


def window_samples(frame_seconds: float, rate: int) -> int:
    """About two frames, as a power of two, on which an FFT is quickest."""
    samples = 2 ** round(math.log2(min(2 * frame_seconds, LONGEST_WINDOW) * rate))
    return min(max(samples, FEWEST_WINDOW_SAMPLES), MAX_WINDOW_SAMPLES)


def choose_front_end(
    detector: Choices, events: EventStatistics, band: Band, frame_seconds: float, rate: int
) -> None:
    hop = max(round(frame_seconds * rate / SPECTRA_PER_FRAME), 1)
    reason = f"since a tenth of the events last under {time_text(events.short_length)}"
    if events.short_gap < events.short_length:
        reason = f"since a tenth of the gaps between events are under {time_text(events.short_gap)}"
    frame = time_text(SPECTRA_PER_FRAME * hop / rate)
    detector.announce(f"Frames: {frame}", {"features.hop": hop}, reason)

    window = window_samples(frame_seconds, rate)
    reason = "which tells frequencies apart without blurring the events' edges"
    detector.announce(f"Window: {time_text(window / rate)}", {"features.window": window}, reason)
    _choose_bands(detector, band, rate / window, rate)


def _choose_bands(detector: Choices, band: Band, bin_width: float, rate: int) -> None:
    # Every band needs an FFT bin of its own.
    high = math.floor(min(max(band.high, band.low + FEWER_MELS * bin_width), rate / 2))
    low = math.floor(max(min(band.low, high - FEWER_MELS * bin_width), 0))
    values = {"features.min_frequency": low}
    if high < rate // 2:
        values["features.max_frequency"] = high
    reason = "which holds all that rises above the background in the labelled sounds"
    detector.announce(f"Band: {low} to {high} Hz", values, reason)

    mels = MELS if high - low >= MELS * bin_width else FEWER_MELS
    ratio = (high + MEL_BEND_HERTZ) / (low + MEL_BEND_HERTZ)
    narrowest = (low + MEL_BEND_HERTZ) * (ratio ** (1 / (mels + 1)) - 1)
    scale, reason = "htk", "which the window can resolve"
    if high > HIGHEST_AUDIBLE_RATE / 2:
        scale, reason = "linear", "since the mel scale has few bands for ultrasound"
    elif narrowest < bin_width / 2:
        scale, reason = "linear", "since the window is too short for the lowest mel bands"
    title = f"Bands: {mels} on the {'mel' if scale == 'htk' else scale} scale"
    detector.announce(title, {"features.mels": mels, "features.mel_scale": scale}, reason)
