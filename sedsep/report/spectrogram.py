"""A figure of events under a spectrogram. Its size does not depend on the recording's length."""

import math
import warnings
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from sedsep.audio.recording import Recording
from sedsep.files import atomic

COLUMNS = 1000
WINDOW = 512
BLOCK_SAMPLES = 2**18
RANGE_DB = 80
MOST_LANES = 40
# Inches.
WIDTH, SPECTROGRAM_HEIGHT, LANE_HEIGHT, TOP, BOTTOM = 12.0, 2.6, 0.26, 0.35, 0.5
TRUE_COLOUR, DETECTED_COLOUR = "#555555", "#d95f02"


def plot_events(
    recording: Recording,
    events: pd.DataFrame,
    classes: Sequence[str],
    title: str = "",
    truth: pd.DataFrame | None = None,
) -> Figure:
    """Draw one recording's `events`, and any true ones, in a lane for each class that occurs."""
    decibels, seconds = peak_spectrogram(recording)
    tables = {DETECTED_COLOUR: events} | ({} if truth is None else {TRUE_COLOUR: truth})
    counts = pd.Series([label for t in tables.values() for label in t.event_label]).value_counts()
    shown = set(counts.index[:MOST_LANES])
    lanes = [name for name in dict.fromkeys([*classes, *counts.index]) if name in shown]
    if len(counts) > len(lanes):
        title += f" (the {len(lanes)} most frequent of {len(counts)} classes)"

    figure, (above, below) = _layout(lanes)
    peak = max(decibels.max(), -100)
    extent = (0, seconds, 0, recording.sample_rate / 2000)
    scale = Normalize(peak - RANGE_DB, peak)
    above.imshow(decibels.T, "magma", scale, aspect="auto", origin="lower", extent=extent)
    above.set_ylabel("kHz")
    # Users' text stays text: dollar signs in it would otherwise start a formula.
    above.set_title(title, loc="left", y=1, parse_math=False)
    below.set_yticks(range(len(lanes)), lanes, parse_math=False)
    below.set(xlabel="seconds", xlim=(0, seconds), ylim=(max(len(lanes), 1) - 0.5, -0.5))
    height = 0.8 / len(tables)
    for place, (colour, table) in enumerate(tables.items()):
        for lane, name in enumerate(lanes):
            rows = table[table.event_label == name]
            spans = list(zip(rows.onset, rows.offset - rows.onset, strict=True))
            # The outline keeps an event visible where it is narrower than a pixel.
            below.broken_barh(spans, (lane - 0.4 + place * height, height), color=colour, lw=0.6)
    if truth is not None:
        keys = [
            Patch(color=DETECTED_COLOUR, label="detected"),
            Patch(color=TRUE_COLOUR, label="true"),
        ]
        figure.legend(handles=keys, loc="upper right", ncols=2, frameon=False, borderaxespad=0)
    return figure


def _layout(lanes: Sequence[str]) -> tuple[Figure, Sequence[Axes]]:
    """Fixed margins, since an automatic layout draws the figure twice."""
    heights = [SPECTROGRAM_HEIGHT, LANE_HEIGHT * max(len(lanes), 1)]
    height = TOP + sum(heights) + BOTTOM
    left = min(max(0.7, 0.2 + 0.09 * max(map(len, lanes), default=0)), WIDTH / 3)
    figure = Figure((WIDTH, height), dpi=100)
    figure.subplots_adjust(left / WIDTH, BOTTOM / height, 0.985, 1 - TOP / height, hspace=0.04)
    return figure, figure.subplots(2, sharex=True, height_ratios=heights)


def peak_spectrogram(recording: Recording) -> tuple[np.ndarray, float]:
    """Decibels `[column, bin]`, and the seconds that they span.

    A column holds the peak of its frames, so that a click still shows among hours.
    """
    hop = int(np.clip(recording.samples // COLUMNS, 1, WINDOW // 2))
    pooling = math.ceil(recording.samples / hop / COLUMNS)
    peaks = np.zeros((COLUMNS, WINDOW // 2 + 1), np.float32)
    taper = np.hanning(WINDOW).astype(np.float32)
    margin = np.zeros(WINDOW // 2, np.float32)
    held, frames, samples = margin, 0, -len(margin)
    for block in chain(recording.blocks(BLOCK_SAMPLES), [margin]):
        held, samples = np.concatenate([held, block]), samples + len(block)
        if len(held) > WINDOW:
            magnitudes = np.abs(fft.rfft(sliding_window_view(held[:-1], WINDOW)[::hop] * taper))
            columns = (frames + np.arange(len(magnitudes))) // pooling
            columns, firsts = np.unique(columns, return_index=True)
            peaks[columns] = np.maximum(peaks[columns], np.maximum.reduceat(magnitudes, firsts))
            held, frames = held[len(magnitudes) * hop :], frames + len(magnitudes)
    decibels = 20 * np.log10(peaks[: math.ceil(frames / pooling)].clip(min=1e-10))
    return decibels, samples / recording.sample_rate


def save_figure(figure: Figure, path: Path) -> None:
    with atomic(path) as partial, warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph")
        is_png = path.suffix.lower() == ".png"
        figure.savefig(partial, **({"pil_kwargs": {"compress_level": 1}} if is_png else {}))
