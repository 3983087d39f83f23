"""What the report records of a run: when, with what, how to repeat it, and what tuning chose."""

import platform
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from sedsep.recipe.plan import Plan, System
from sedsep.recipe.run import Run
from sedsep.report import wording
from sedsep.report.document import Cell, Document, Section, Table
from sedsep.report.entries import Row
from sedsep.report.sections import result_sections
from sedsep.scoring.postprocessing import PostProcessing
from sedsep.stages.evaluation import seeds_by_system

PACKAGES = ("sedsep", "torch", "numpy", "scipy", "pandas", "soxr", "soundfile")
# run.sh knows its own folder, and takes the launchers from cmd.sh.
NOT_OPTIONS_OF_RUN_SH = {"recipe_dir", "train_cmd", "cuda_cmd", "decode_cmd"}


def describe_run(plan: Plan, rows: Sequence[Row]) -> Document:
    run = plan.run
    seeds = sorted({run.options.seed, *(system.detector.seed for system in plan.systems)})
    versions = [f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in PACKAGES)]
    facts = {
        "Date": datetime.now().astimezone().isoformat(" ", "seconds"),
        "Commit": _commit(),
        "Corpus": plan.corpus.name,
        "Seeds": f"{', '.join(map(str, seeds))} for training; {run.recipe.seed} for mixing",
        "Versions": ", ".join(versions),
    }
    sections = result_sections(rows, plan.headline_set)
    if plan.tuning_set and plan.systems:
        sections.append(_tuning(plan))
    title = (
        f"{run.table.title if run.table else run.recipe_dir.name}: results on {plan.corpus.name}"
    )
    verdicts = wording.verdicts(rows, plan.headline_set)
    return Document(title, verdicts, sections, facts, rerun_command(run))


def rerun_command(run: Run) -> str:
    """It names the corpus, which a run of the later stages alone need not."""
    given = run.options.model_dump(exclude_defaults=True, exclude=NOT_OPTIONS_OF_RUN_SH)
    if run.corpus.origin == "full":
        given["corpus"] = "full"
    elif run.corpus.origin == "soundbank":
        given["soundbank"] = run.corpus.soundbank
    words = [str(run.recipe_dir / "run.sh")]
    for name, value in given.items():
        is_file = name in ("detector_config", "separator_config", "table") and Path(value).is_file()
        if is_file or isinstance(value, Path):
            value = Path(value).absolute()
        text = " ".join(value) if isinstance(value, tuple) else str(value)
        words += [f"--{name.replace('_', '-')}", text]
    return shlex.join(words)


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


def _tuning(plan: Plan) -> Section:
    runs = {
        name if len(seeds) == 1 else f"{name}, seed {system.detector.seed}": system
        for name, seeds in seeds_by_system(plan).items()
        for system in seeds
    }
    tables = [_postprocessing(runs, plan.corpus.classes)]
    fusions = [
        [Cell(name), *(Cell(f"{value:g}") for value in (fusion.p, fusion.q, fusion.source_weight))]
        for name, system in runs.items()
        if (fusion := system.choices().late_fusion)
    ]
    if fusions:
        tables.insert(0, Table("Late fusion", ["System", "p", "q", "Source weight"], fusions))
    note = f"From the set {plan.tuning_set} alone."
    return Section("What tuning chose", [note], tables, is_detail=True)


def _postprocessing(runs: dict[str, System], classes: Sequence[str]) -> Table:
    chosen = [system.choices().postprocessing for system in runs.values()]
    rows = [[Cell(name), *(_setting(c, i) for c in chosen)] for i, name in enumerate(classes)]
    title = "Threshold / median filter in frames, or the boxes' reach and merge ratio"
    return Table(title, ["Class", *runs], rows, is_folded=True)


def _setting(chosen: PostProcessing, label: int) -> Cell:
    boxes = chosen.boxes and f"boxes {chosen.boxes.reach}, {chosen.boxes.merge_ratio:g}"
    return Cell(f"{chosen.thresholds[label]:.2f} / {boxes or chosen.median_frames[label]}")
