"""A figure of events under a spectrogram. Its size does not depend on the recording's length."""

import math
import warnings
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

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
WIDTH, SPECTROGRAM_HEIGHT, LANE_HEIGHT = 12.0, 2.6, 0.26
TOP, BOTTOM, RIGHT, GAP = 0.35, 0.5, 0.3, 0.06
TRUE_COLOUR, DETECTED_COLOUR = "#555555", "#d95f02"


class Row(NamedTuple):
    """The spectrogram of a stretch of a recording."""

    start: float
    decibels: np.ndarray
    seconds: float


def plot_events(
    recording: Recording,
    events: pd.DataFrame,
    classes: Sequence[str],
    title: str = "",
    truth: pd.DataFrame | None = None,
) -> Figure:
    """Draw one recording's `events`, and any true ones, in a lane for each class that occurs."""
    tables = {DETECTED_COLOUR: events} | ({} if truth is None else {TRUE_COLOUR: truth})
    figure = plot_rows(
        [Row(0, *peak_spectrogram(recording))], recording.sample_rate, tables, classes, title
    )
    if truth is not None:
        keys = [
            Patch(color=DETECTED_COLOUR, label="detected"),
            Patch(color=TRUE_COLOUR, label="true"),
        ]
        figure.legend(handles=keys, loc="upper right", ncols=2, frameon=False, borderaxespad=0)
    return figure


def plot_rows(
    rows: Sequence[Row],
    sample_rate: int,
    tables: Mapping[str, pd.DataFrame],
    classes: Sequence[str],
    title: str,
) -> Figure:
    """Spectrograms one below another, on one scale. `tables` has the events of each colour."""
    counts = pd.Series([label for t in tables.values() for label in t.event_label]).value_counts()
    shown = set(counts.index[:MOST_LANES])
    lanes = [name for name in dict.fromkeys([*classes, *counts.index]) if name in shown]
    if len(counts) > len(lanes):
        title += f" (the {len(lanes)} most frequent of {len(counts)} classes)"
    figure, panels = _layout(lanes, len(rows))
    peak = max(-100, *(row.decibels.max() for row in rows))
    scale = Normalize(peak - RANGE_DB, peak)
    for row, (above, below) in zip(rows, panels, strict=True):
        extent = (row.start, row.start + row.seconds, 0, sample_rate / 2000)
        above.imshow(row.decibels.T, "magma", scale, aspect="auto", origin="lower", extent=extent)
        above.set_ylabel("kHz")
        _draw_lanes(below, lanes, tables)
        below.set_xlim(row.start, row.start + rows[0].seconds)
    # Users' text stays text: dollar signs in it would otherwise start a formula.
    panels[0][0].set_title(title, loc="left", y=1, parse_math=False)
    panels[-1][1].set_xlabel("seconds")
    return figure


def _draw_lanes(axes: Axes, lanes: Sequence[str], tables: Mapping[str, pd.DataFrame]) -> None:
    axes.set_yticks(range(len(lanes)), lanes, parse_math=False)
    axes.set_ylim(max(len(lanes), 1) - 0.5, -0.5)
    axes.ticklabel_format(axis="x", useOffset=False, style="plain")
    height = 0.8 / len(tables)
    for place, (colour, table) in enumerate(tables.items()):
        for lane, name in enumerate(lanes):
            rows = table[table.event_label == name]
            spans = list(zip(rows.onset, rows.offset - rows.onset, strict=True))
            # The outline keeps an event visible where it is narrower than a pixel.
            axes.broken_barh(spans, (lane - 0.4 + place * height, height), color=colour, lw=0.6)


def _layout(lanes: Sequence[str], rows: int) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """Fixed margins, since an automatic layout draws the figure twice."""
    upper = SPECTROGRAM_HEIGHT if rows == 1 else 0.7 * SPECTROGRAM_HEIGHT
    lower = LANE_HEIGHT * max(len(lanes), 1)
    row_height = upper + GAP + lower + BOTTOM
    height = TOP + rows * row_height
    left = min(max(0.7, 0.2 + 0.09 * max(map(len, lanes), default=0)), WIDTH / 3)
    figure = Figure((WIDTH, height), dpi=100)

    def add_axes(bottom: float, tall: float, sharex: Axes | None = None) -> Axes:
        box = left / WIDTH, bottom / height, (WIDTH - left - RIGHT) / WIDTH, tall / height
        return figure.add_axes(box, sharex=sharex)

    panels = []
    for row in reversed(range(rows)):
        above = add_axes(row * row_height + BOTTOM + lower + GAP, upper)
        above.tick_params(labelbottom=False)
        panels.append((above, add_axes(row * row_height + BOTTOM, lower, above)))
    return figure, panels


def peak_spectrogram(recording: Recording, window: int = WINDOW) -> tuple[np.ndarray, float]:
    """Decibels `[column, bin]`, and the seconds that they span.

    A column holds the peak of its frames, so that a click still shows among hours.
    """
    hop = int(np.clip(recording.samples // COLUMNS, 1, window // 2))
    pooling = math.ceil(recording.samples / hop / COLUMNS)
    peaks = np.zeros((COLUMNS, window // 2 + 1), np.float32)
    taper = np.hanning(window).astype(np.float32)
    margin = np.zeros(window // 2, np.float32)
    held, frames, samples = margin, 0, -len(margin)
    for block in chain(recording.blocks(BLOCK_SAMPLES), [margin]):
        held, samples = np.concatenate([held, block]), samples + len(block)
        if len(held) > window:
            magnitudes = np.abs(fft.rfft(sliding_window_view(held[:-1], window)[::hop] * taper))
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
        if path.suffix.lower() == ".png":
            figure.savefig(partial, pil_kwargs={"compress_level": 1})
        else:
            figure.savefig(partial)
