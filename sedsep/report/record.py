"""What the report records of a run: when, with what, how to repeat it, and what tuning chose."""

import platform
import shutil
import subprocess
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from sedsep.report import wording
from sedsep.report.document import Cell, Document, Section, Table
from sedsep.report.entries import Row
from sedsep.report.sections import result_sections
from sedsep.report.study import DetectionSystem, Study
from sedsep.scoring.postprocessing import PostProcessing

PACKAGES = ("sedsep", "torch", "numpy", "scipy", "pandas", "soxr", "soundfile")


def describe_run(study: Study, rows: Sequence[Row]) -> Document:
    versions = [f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in PACKAGES)]
    facts = {
        "Date": datetime.now().astimezone().isoformat(" ", "seconds"),
        "Commit": _commit(),
        "Corpus": study.corpus,
        **({"Seeds": study.seeds} if study.seeds else {}),
        "Versions": ", ".join(versions),
    }
    sections = result_sections(rows, study.headline_set, study.criteria)
    if study.tuning_set and study.systems:
        sections.append(_tuning(study))
    verdicts = wording.verdicts(rows, study.headline_set)
    verdicts += [
        f"The goal is out of reach for “{name}”, so a class keeps the "
        f"threshold that is best for F1. {reason}"
        for name, seeds in study.seeds_by_system.items()
        for reason in seeds[0].tuned.unmet_goals
    ]
    return Document(study.title, verdicts, sections, facts, study.command)


def _commit() -> str:
    root = Path(__file__).parents[2]

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    is_checkout = (root / ".git").exists() and shutil.which("git")
    if not (commit := is_checkout and git("rev-parse", "--short=12", "HEAD")):
        return "unknown: sedsep was not run from a git checkout"
    is_changed = git("status", "--porcelain", "--untracked-files=no")
    return f"{commit}, with uncommitted changes" if is_changed else commit


def _tuning(study: Study) -> Section:
    runs = {
        name if len(seeds) == 1 else f"{name}, seed {system.seed}": system
        for name, seeds in study.seeds_by_system.items()
        for system in seeds
    }
    tables = [_postprocessing(runs, study.systems[0].description.classes)]
    fusions = [
        [Cell(name), *(Cell(f"{value:g}") for value in (fusion.p, fusion.q, fusion.source_weight))]
        for name, system in runs.items()
        if (fusion := system.tuned.late_fusion)
    ]
    if fusions:
        tables.insert(0, Table("Late fusion", ["System", "p", "q", "Source weight"], fusions))
    note = f"Tuning used only the set {study.tuning_set}."
    return Section("What tuning chose", [note], tables, is_detail=True)


def _postprocessing(runs: dict[str, DetectionSystem], classes: Sequence[str]) -> Table:
    chosen = [system.tuned.postprocessing for system in runs.values()]
    rows = [[Cell(name), *(_setting(c, i) for c in chosen)] for i, name in enumerate(classes)]
    title = "Threshold / median filter in frames, or the boxes' reach and merge ratio"
    return Table(title, ["Class", *runs], rows, is_folded=True)


def _setting(chosen: PostProcessing, label: int) -> Cell:
    threshold = f"{chosen.thresholds[label]:.2f}"
    if chosen.cutoffs and chosen.cutoffs[label] != chosen.thresholds[label]:
        threshold += f", events above {chosen.cutoffs[label]:.3f}"
    if decoder := chosen.one_at_a_time:
        order = f", order {decoder.order_weight:g}" if decoder.order else ""
        setting = f"one class at a time, event cost {decoder.event_cost:g}{order}"
        return Cell(f"{threshold} / {setting}")
    boxes = chosen.boxes and f"boxes {chosen.boxes.reach}, {chosen.boxes.merge_ratio:g}"
    return Cell(f"{threshold} / {boxes or chosen.median_frames[label]}")
