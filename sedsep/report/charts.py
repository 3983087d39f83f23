"""Small line charts, side by side under one legend. The legend is HTML, so names stay text."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sedsep.report import wording
from sedsep.scoring.curves import Curve

COLOURS = ("#2b6cb0", "#d95f02", "#1b9e77", "#7570b3", "#c2185b", "#8c6d1f", "#555555", "#00a3c4")
DASHES = ((), (5, 2), (1, 2), (6, 2, 1, 2))
CURVE_POINTS = 400
MOST_CLASS_CHARTS = 30


class Style(NamedTuple):
    colour: str
    dashes: tuple[int, ...]

    @classmethod
    def of(cls, line: int) -> "Style":
        return cls(COLOURS[line % len(COLOURS)], DASHES[line // len(COLOURS) % len(DASHES)])


@dataclass(frozen=True)
class Gallery:
    title: str
    note: str
    pictures: dict[str, str]
    """Data URIs, by their description."""
    legend: dict[str, Style]


def data_uri(media_type: str, contents: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(contents).decode()}"


def render(figure: Figure, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=format, **options)
    return file.getvalue()


def roc_gallery(note: str, curves: Mapping[str, Mapping[str, Sequence[np.ndarray]]]) -> Gallery:
    """`curves` has each system's eFPR and effective TPR, by metric key."""
    pictures = {}
    for key in next(iter(curves.values())):
        figure, axes = _chart(wording.LABELS[key], "false alarms an hour (eFPR)")
        for line, system in enumerate(curves.values()):
            efpr, etpr = system[key]
            # Many classes make thousands of steps, finer than the picture.
            grid = np.linspace(0, efpr[-1], CURVE_POINTS)
            kept = np.unique(efpr.searchsorted(grid).clip(max=len(efpr) - 1))
            axes.step(efpr[kept], etpr[kept], where="post", **line_style(line))
            axes.set(xlim=(0, efpr[-1]), ylim=(0, 1))
        pictures[f"PSD-ROC of {wording.LABELS[key]}"] = _svg(figure)
    return Gallery("PSD-ROC", note, pictures, _legend(curves))


class PrecisionRecall(NamedTuple):
    curve: Curve
    chosen: tuple[float, float] | None
    """The recall and precision at the system's operating point, unless it detects nothing."""


def precision_recall_gallery(
    note: str, systems: Mapping[str, Mapping[str, PrecisionRecall]]
) -> Gallery:
    """`systems` has each system's results by class. A class without true events has no recall."""
    true = {name: each.curve.true_events for name, each in next(iter(systems.values())).items()}
    frequent = sorted(filter(true.get, true), key=lambda name: -true[name])
    if len(frequent) > MOST_CLASS_CHARTS:
        note += f" These are the {MOST_CLASS_CHARTS} most frequent of {len(frequent)} classes."
    pictures = {}
    for name in [name for name in true if name in frequent[:MOST_CLASS_CHARTS]]:
        figure, axes = _chart(name, f"recall of {true[name]:,} events")
        axes.set_position((0.17, 0.18, 0.78, 0.7))
        axes.set_ylabel("precision", fontsize=8)
        for line, results in enumerate(systems.values()):
            curve, chosen = results[name]
            if len(table := curve.table()):
                # Each precision holds from the recall before it, as in average precision.
                recall, precision = [0, *table.recall], [table.precision[0], *table.precision]
                axes.step(recall, precision, where="pre", **line_style(line))
            if chosen:
                axes.plot(*chosen, "o", color=Style.of(line).colour, markersize=5, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        pictures[f"Precision against recall of {name}"] = _svg(figure)
    return Gallery("Precision against recall", note, pictures, _legend(systems))


def learning_gallery(title: str, histories: Mapping[str, Sequence[dict[str, float]]]) -> Gallery:
    """`histories` has each experiment's validations."""
    pictures = {}
    for key, label in ({"loss": "Training loss"} | wording.LABELS).items():
        lines = [[point for point in history if key in point] for history in histories.values()]
        if any(lines):
            figure, axes = _chart(label, "step")
            for line, points in enumerate(lines):
                steps, values = [p["step"] for p in points], [p[key] for p in points]
                axes.plot(steps, values, marker="." if len(points) < 30 else "", **line_style(line))
            pictures[f"{label} at each step"] = _svg(figure)
    return Gallery(title, "Scores are those of the validation sets.", pictures, _legend(histories))


def line_style(line: int) -> dict[str, Any]:
    colour, dashes = Style.of(line)
    return {"color": colour, "linestyle": (0, dashes) if dashes else "-", "linewidth": 1.4}


def quieten(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#999999")
    axes.tick_params(labelsize=8, color="#999999")
    axes.grid(axis="y", color="#e8e8e8")


def _legend(names: Mapping[str, object]) -> dict[str, Style]:
    return {name: Style.of(line) for line, name in enumerate(names)}


def _chart(title: str, across: str) -> tuple[Figure, Axes]:
    figure = Figure((3.2, 2.3))
    axes = figure.add_axes((0.14, 0.18, 0.81, 0.7))
    axes.set_title(title, loc="left", fontsize=10, y=1, parse_math=False)
    axes.set_xlabel(across, fontsize=8)
    axes.locator_params(nbins=5)
    quieten(axes)
    return figure, axes


def _svg(figure: Figure) -> str:
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        return data_uri("image/svg+xml", render(figure, "svg"))
