"""A long recording's detections on pages, at a scale where each event can be seen."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sedsep.audio.files import resample
from sedsep.audio.recording import Recording, Waveform
from sedsep.report.spectrogram import (
    COLUMNS,
    DETECTED_COLOUR,
    WINDOW,
    Row,
    peak_spectrogram,
    plot_rows,
    save_figure,
)

ROWS = 3
ROW_SECONDS = (1, 2, 3, 5, 10, 20, 30)
# With this many of a detector's frames in a row, an event of one frame is two pixels wide.
ROW_FRAMES = 500
SHORTEST_WINDOW = 64


def row_seconds(frame_seconds: float) -> int:
    """How much of a recording to draw across a page, for a detector with this step in time."""
    return max((each for each in ROW_SECONDS if each <= ROW_FRAMES * frame_seconds), default=1)


def plot_pages(
    recording: Recording,
    events: pd.DataFrame,
    classes: Sequence[str],
    title: str,
    seconds: int,
    model_rate: int,
) -> Iterator[tuple[int, Figure]]:
    """The start and the figure of each page that holds an event. A row lasts `seconds`.

    Frequencies that the model does not hear are left out.
    """
    rate = min(recording.sample_rate, model_rate)
    window = int(
        np.clip(2 ** math.ceil(math.log2(3 * seconds * rate / COLUMNS)), SHORTEST_WINDOW, WINDOW)
    )
    rows = []
    last = events.offset.max() if len(events) else 0
    for number, block in enumerate(recording.blocks(seconds * recording.sample_rate)):
        start = number // ROWS * ROWS * seconds
        if start >= last:
            break
        shown = events[(events.offset > start) & (events.onset < start + ROWS * seconds)]
        if shown.empty:
            continue
        if len(samples := resample(block, recording.sample_rate, rate)):
            rows.append(Row(number * seconds, *peak_spectrogram(Waveform(samples, rate), window)))
        if len(rows) == ROWS:
            yield _page(rows, rate, shown, classes, title)
            rows = []
    if rows:
        yield _page(rows, rate, shown, classes, title)


def _page(
    rows: Sequence[Row], rate: int, events: pd.DataFrame, classes: Sequence[str], title: str
) -> tuple[int, Figure]:
    start = int(rows[0].start)
    title = f"{title}, from {_elapsed(start)}"
    return start, plot_rows(rows, rate, {DETECTED_COLOUR: events}, classes, title)


def save_pages(folder: Path, pages: Iterator[tuple[int, Figure]]) -> None:
    """Write each page under the time of its start, in place of an earlier run's pages."""
    for earlier in folder.glob("[0-9]*h[0-5][0-9]m[0-5][0-9]s.png"):
        earlier.unlink()
    for start, figure in pages:
        save_figure(figure, folder / f"{_elapsed(start)}.png")


def _elapsed(seconds: int) -> str:
    return f"{seconds // 3600:02}h{seconds // 60 % 60:02}m{seconds % 60:02}s"
