"""A panel of counts for each class: bars for one key of `--by`, and a grid for more."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sedsep.counting.table import KEYS
from sedsep.report.charts import COLOURS, quieten

MOST_PANELS = 12
MOST_NAMES = 30
LONGEST_NAME = 40
UNRECORDED_COLOUR = "#e6e6e6"


def plot_counts(table: pd.DataFrame, by: Sequence[str], zone: object = None) -> Figure:
    """Events for each hour recorded or, where those hours are unknown, events."""
    *down, across = sorted(by, key=KEYS.index)
    measure = "events_per_hour" if table.events_per_hour.notna().all() else "events"
    totals = table.groupby("event_label", sort=False).events.sum()
    classes = totals.index[totals.index.isin(totals.nlargest(MOST_PANELS).index)]
    grid_rows = len(table[down].drop_duplicates()) if down else 0
    height = max(1.7, 0.5 + 0.2 * min(grid_rows, MOST_NAMES))
    figure = Figure((11, 1.6 + height * len(classes)), dpi=100, layout="constrained")
    panels = figure.subplots(len(classes), sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(panels, classes, strict=True):
        rows = table[table.event_label == name]
        left, width = _place_across(axes, rows[across], across)
        if down:
            _grid(axes, left, width, rows[down].astype(str).agg(" ".join, axis=1), rows[measure])
        else:
            _bars(axes, left, width, rows[measure].to_numpy(float))
        title = f"{name or 'No class'}: {totals[name]:,} event{'s' * int(totals[name] != 1)}"
        axes.set_title(title, loc="left", fontsize=10, parse_math=False)
    is_clock = across not in ("recording", "folder")
    clock = f" ({zone or 'by the clock of the recorder'})" if is_clock else ""
    panels[-1].set_xlabel(across.replace("_", " ") + clock)
    title = "Events for each hour recorded" if measure == "events_per_hour" else "Events"
    if len(classes) < len(totals):
        title += f", in the {len(classes)} most frequent of {len(totals)} classes"
    title += ". Grey: not recorded." * is_clock
    figure.suptitle(title, x=0.01, ha="left", fontsize=11)
    return figure


def _place_across(axes: Axes, values: pd.Series, key: str) -> tuple[np.ndarray, float]:
    """Label the horizontal axis, and return each value's left edge and their common width."""
    if key == "hour_of_day":
        axes.set(xlim=(0, 24), xticks=range(0, 25, 2))
        return values.to_numpy(float), 1.0
    if key in ("day", "hour"):
        left = dates.date2num(values.dt.tz_localize(None))
        # A day's bar is centred on its date's tick.
        left, width = (left - 0.5, 1.0) if key == "day" else (left, 1 / 24)
        few_days = key == "day" and np.ptp(left) < 7
        locator = dates.DayLocator() if few_days else dates.AutoDateLocator()
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(
            dates.DateFormatter("%Y-%m-%d") if key == "day" else dates.ConciseDateFormatter(locator)
        )
    else:
        places, names = pd.factorize(values, sort=True)
        left, width = places - 0.5, 1.0
        axes.set_xticks(*_some_names(names), rotation=45, ha="right", parse_math=False)
    axes.set_xlim(left.min(), left.max() + width)
    return left, width


def _some_names(names: Sequence[str]) -> tuple[range, list[str]]:
    """Evenly spaced places, no more than can be read, and the ends of their names."""
    places = range(0, len(names), -(-len(names) // MOST_NAMES))
    shown = [names[place] for place in places]
    return places, [n if len(n) <= LONGEST_NAME else f"…{n[-LONGEST_NAME:]}" for n in shown]


def _bars(axes: Axes, left: np.ndarray, width: float, values: np.ndarray) -> None:
    top = 1.05 * values.max() or 1
    axes.set(facecolor=UNRECORDED_COLOUR, ylim=(0, top), axisbelow=False)
    axes.add_collection(_rectangles(left, width, 0, top, color="white", linewidths=0.5))
    # The outline keeps a bar visible where it is narrower than a pixel.
    bars = _rectangles(left + 0.08 * width, 0.84 * width, 0, values, color=COLOURS[0], lw=0.5)
    axes.add_collection(bars)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    quieten(axes)
    axes.grid(False)


def _grid(axes: Axes, left: np.ndarray, width: float, rows: pd.Series, values: pd.Series) -> None:
    places, names = pd.factorize(rows, sort=True)
    cells = _rectangles(left, width, places - 0.5, 1, array=values, edgecolors="face", lw=0.3)
    cells.set_clim(0, values.max() or 1)
    axes.add_collection(cells)
    axes.set(facecolor=UNRECORDED_COLOUR, ylim=(len(names) - 0.5, -0.5))
    axes.set_yticks(*_some_names(names), parse_math=False)
    axes.tick_params(labelsize=8)
    axes.figure.colorbar(cells, ax=axes, pad=0.01).ax.tick_params(labelsize=8)


def _rectangles(
    left: np.ndarray,
    width: float,
    bottom: np.ndarray | float,
    height: np.ndarray | float,
    **style: Any,
) -> PolyCollection:
    """One artist for them all, since a season has thousands of hours."""
    x0, x1, y0, y1 = np.broadcast_arrays(left, left + width, bottom, bottom + height)
    corners = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]).transpose(2, 0, 1)
    return PolyCollection(list(corners), **style)
