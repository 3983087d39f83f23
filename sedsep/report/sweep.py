"""Figure 2 of Turpault et al.: late fusion's scores over p and over q."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sedsep.corpora.clip_set import ClipSet
from sedsep.fusion.pooling import LateFusion
from sedsep.fusion.tuning import EXPONENTS
from sedsep.progress import progress
from sedsep.report import wording
from sedsep.report.charts import line_style, quieten, render
from sedsep.report.entries import Row
from sedsep.report.evaluation import make_entry
from sedsep.report.study import DetectionSystem, Study
from sedsep.scoring.result import DetectionResult

METRICS = ("collar_f1", "psds_2020")
# Inches.
PANEL_WIDTH, PANEL_HEIGHT, LEGEND_LINE = 4.2, 2.4, 0.22


# Pairs of p and q. The sweep over q holds p at 2, the best that Turpault et al. report.
SETTINGS = {"p": [(p, 1.0) for p in EXPONENTS], "q": [(2.0, q) for q in EXPONENTS]}


def sweep_rows(study: Study) -> list[Row]:
    """On the test sets that guide choices anyway, as in the paper; without any, on all."""
    sets = [clips for clips in study.test_sets if study.other_uses(clips)] or study.test_sets
    late = [seeds for seeds in study.seeds_by_system.values() if seeds[0].integration == "late"]
    pairs = [(seeds, clips) for clips in sets for seeds in late]
    return [row for pair in progress(pairs, "Sweeping p and q") for row in _sweep(study, *pair)]


def _sweep(study: Study, seeds: list[DetectionSystem], clips: ClipSet) -> list[Row]:
    scored = [system.scored(clips) for system in seeds]

    @cache
    def row(p: float, q: float) -> Row:
        parameters = seeds[0].untuned.model_copy(update={"late_fusion": LateFusion(p=p, q=q)})
        runs = [_plotted(each.evaluate(parameters, study.criteria)) for each in scored]
        return make_entry(study, seeds[0].name, clips, runs, {"p": p, "q": q}).row

    return [row(*pair) | {"varied": varied} for varied in SETTINGS for pair in SETTINGS[varied]]


def _plotted(result: DetectionResult) -> DetectionResult:
    """Only what the figure shows, since the intervals take most of the time."""
    counts, rocs = {"collar": result.counts["collar"]}, {"psds_2020": result.rocs["psds_2020"]}
    return replace(result, counts=counts, rocs=rocs, ranking=None, rates={})


def plot_sweep(rows: Sequence[Row]) -> bytes:
    """A PNG with a column for each metric, and a row for each exponent and set."""
    systems = list(dict.fromkeys(row["system"] for row in rows))
    panels = list(itertools.product("pq", wording.by_set(rows)))
    size = PANEL_WIDTH * len(METRICS), PANEL_HEIGHT * len(panels) + LEGEND_LINE * len(systems)
    figure = Figure(size, dpi=110, layout="constrained")
    grid = figure.subplots(len(panels), len(METRICS), squeeze=False)
    for line, (varied, group) in zip(grid, panels, strict=True):
        for axes, key in zip(line, METRICS, strict=True):
            _panel(axes, [row for row in group if row["varied"] == varied], systems, key)
        line[0].set_title(wording.set_title(group[0]), loc="left", fontsize=9, parse_math=False)
    # The names are set afterwards, since a legend passes over those that start with `_`.
    keys = [Line2D([], [], marker=".", **line_style(line)) for line in range(len(systems))]
    legend = figure.legend(keys, ["-"] * len(keys), loc="outside upper left", frameon=False)
    for text, name in zip(legend.get_texts(), systems, strict=True):
        text.set(text=name, parse_math=False, fontsize=9)
    return render(figure, "png")


def _panel(axes: Axes, rows: Sequence[Row], systems: Sequence[str], key: str) -> None:
    varied = rows[0]["varied"]
    held = "q" if varied == "p" else "p"
    exponents = sorted({row[varied] for row in rows})
    for line, system in enumerate(systems):
        points = [row for row in rows if row["system"] == system and key in row["metrics"]]
        # Side by side, or the bars would hide each other.
        shift = 0.3 * (line - (len(systems) - 1) / 2) / len(systems)
        places = [exponents.index(row[varied]) + shift for row in points]
        style = line_style(line)
        axes.plot(places, [row["metrics"][key] for row in points], marker=".", **style)
        for place, row in zip(places, points, strict=True):
            if span := row["intervals"].get(key):
                axes.plot([place, place], span, color=style["color"], linewidth=0.8, alpha=0.6)
    axes.set_xticks(range(len(exponents)), [f"{exponent:g}" for exponent in exponents])
    axes.set_xlabel(f"{varied}, at {held} = {rows[0][held]:g}", fontsize=9)
    axes.set_ylabel(wording.LABELS[key], fontsize=9)
    quieten(axes)
