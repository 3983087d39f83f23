"""What only the page shows, gathered from the experiments and stores: curves, clips, classes."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.files import read_json
from sedsep.recipe.plan import Plan
from sedsep.report import wording
from sedsep.report.charts import data_uri, learning_gallery, roc_gallery
from sedsep.report.classes import class_sections, detection_runs
from sedsep.report.entries import Entry
from sedsep.report.examples import Examples, extremes, make_example
from sedsep.report.page import Extras
from sedsep.scoring.bootstrap import Result
from sedsep.scoring.means import MeanOfClips
from sedsep.scoring.separation import SeparationResult
from sedsep.separation.evaluation import BY_STEM
from sedsep.stages.evaluation import seeds_by_system, separated_clips
from sedsep.work.training import Training

logger = logging.getLogger(__name__)

DETECTION_CLIPS, SEPARATION_CLIPS = 2, 1
"""So many best ones, and so many worst."""


def page_extras(plan: Plan, entries: Sequence[Entry], sweep: bytes | None) -> Extras:
    rows = [entry.row for entry in entries]
    shown = [e for e in entries if e.set == plan.headline_set and wording.is_main(e.row, rows)]
    sections, galleries, examples = [], [], []
    if shown:
        sections = class_sections(shown)
        seed = ", from the first seed" if len(shown[0].runs) > 1 else ""
        note = f"The effective true positive rate on {wording.set_title(shown[0].row)}{seed}."
        galleries.append(roc_gallery(note, {e.system: detection_runs(e)[0].curves for e in shown}))
        try:
            examples.append(_detection_examples(plan, shown))
        except UserError as error:
            # Scores rest on the stores, and outlive the audio files.
            logger.warning("The page will show no detected clips: %s", error)
    if plan.estimates:
        examples.append(_separation_examples(plan, entries[0]))
    trainings: dict[str, Sequence[Training]] = {
        "Detector training": [system.detector for system in plan.systems],
        "Separator training": list(plan.separators.values()),
    }
    configurations: dict[str, str] = {}
    for title, works in trainings.items():
        configurations |= {work.folder.name: work.config.to_yaml() for work in works}
        if histories := {w.folder.name: read_json(w.folder / "history.json") for w in works}:
            galleries.append(learning_gallery(title, histories))
    configurations["the recipe"] = plan.run.recipe.to_yaml()
    picture = data_uri("image/png", sweep) if sweep else None
    return Extras(sections, galleries, picture, [e for e in examples if e.clips], configurations)


def _detection_examples(plan: Plan, entries: Sequence[Entry]) -> Examples:
    """Of a system with sources to play if there is one: the best of them on the tuning set."""
    pairs = zip(entries, (seeds[0] for seeds in seeds_by_system(plan).values()), strict=True)
    entry, system = max(pairs, key=lambda p: (bool(p[1].separator), p[1].choices().objective))
    data_set, audio = plan.sets[entry.set], plan.audio[entry.set]
    assert data_set.events is not None
    tables = next(iter(entry.detections.values())), data_set.events
    read, features = audio.reader(data_set.clips), system.scores[entry.set].given.sources
    clips = detection_runs(entry)[0].per_clip.loc[data_set.clips["filename"]].reset_index(drop=True)
    # Clips with more events say more; one with none that is left alone says nothing.
    clips = clips[(clips["events"] > 0) | (clips["collar_f1"] < 1)]
    clips = clips.sort_values("events", ascending=False, kind="stable")
    examples = []
    for rank, clip in extremes(clips["collar_f1"], DETECTION_CLIPS):
        name, duration = data_set.clips.loc[clip, ["filename", "duration"]]
        samples = max(round(duration * audio.sample_rate), 1)
        mixture = read(np.array([clip]))[0, :samples]
        sources = (
            features.sources.open().read([clip])[0, :, :samples] if features else np.zeros((0, 0))
        )
        detected, true = (table[table["filename"] == name] for table in tables)
        note = (
            f"Collar F1 {clips['collar_f1'][clip]:.2f}: {len(true)} true, {len(detected)} detected."
        )
        title, events = f"{rank}: {name}", (detected, true)
        examples.append(make_example(title, note, mixture, sources, audio.sample_rate, events))
    note = f"The best and worst clips of {entry.set} for the system “{entry.system}”."
    return Examples("Detected clips", note, examples)


def _separation_examples(plan: Plan, entry: Entry) -> Examples:
    """Of the first separator, among the mixtures of several sources."""
    work = next(iter(plan.estimates.values()))
    names = work.references.stems().table["filename"].unique()
    gains = _improvements(entry.runs[0])
    examples = []
    ranked = extremes(gains.dropna(), SEPARATION_CLIPS)
    chosen = separated_clips(work, BY_STEM, np.array([clip for _, clip in ranked], int))
    for (rank, clip), (references, estimates) in zip(ranked, chosen, strict=True):
        title, note = f"{rank}: {names[clip]}", f"Mean SI-SNRi {gains[clip]:.1f} dB."
        rate = plan.corpus.sample_rate
        examples.append(make_example(title, note, references.sum(0), estimates, rate))
    note = f"The best and worst mixtures of {entry.set} for the system “{entry.system}”."
    return Examples("Separated clips", note, examples)


def _improvements(result: Result) -> pd.Series:
    """Each mixture's mean SI-SNRi; NaN for a single source, which has none."""
    if isinstance(result, MeanOfClips):
        return pd.DataFrame(result.values).mean(axis=1)
    assert isinstance(result, SeparationResult)
    return pd.Series([r.improvement.mean() if r.sources > 1 else np.nan for r in result.records])
