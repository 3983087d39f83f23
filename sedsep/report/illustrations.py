"""What only the page shows, gathered from the experiments and stores: curves, clips, classes."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sedsep.config import Config
from sedsep.corpora.whole import as_scored
from sedsep.errors import UserError
from sedsep.features.store import Store
from sedsep.files import read_json
from sedsep.report import wording
from sedsep.report.charts import (
    Gallery,
    PrecisionRecall,
    data_uri,
    learning_gallery,
    precision_recall_gallery,
    roc_gallery,
)
from sedsep.report.classes import class_sections, detection_runs
from sedsep.report.entries import Entry
from sedsep.report.evaluation import separated_clips
from sedsep.report.examples import Examples, extremes, make_example
from sedsep.report.page import Extras
from sedsep.report.study import Study
from sedsep.scoring.bootstrap import Result
from sedsep.scoring.calibration import measure_curves
from sedsep.scoring.means import MeanOfClips
from sedsep.scoring.separation import SeparationResult
from sedsep.separation.evaluation import BY_STEM

logger = logging.getLogger(__name__)

DETECTION_CLIPS, SEPARATION_CLIPS = 2, 1
"""How many of the best clips are shown, and how many of the worst."""


def page_extras(study: Study, entries: Sequence[Entry], sweep: bytes | None) -> Extras:
    rows = [entry.row for entry in entries]
    shown = [e for e in entries if e.set == study.headline_set and wording.is_main(e.row, rows)]
    shown = [e for e in shown if wording.is_detection(e.row) and "true_stems" not in e.row]
    sections, galleries, examples = [], [], []
    if shown:
        sections = class_sections(shown)
        seed = ", from the first seed" if len(shown[0].runs) > 1 else ""
        note = f"The effective true positive rate on {wording.set_title(shown[0].row)}{seed}."
        if any(key in study.criteria.psds for key in wording.headline(shown[0].row)):
            curves = {entry.system: detection_runs(entry)[0].curves for entry in shown}
            galleries.append(roc_gallery(note, curves))
        galleries.append(_precision_against_recall(study, shown))
        try:
            examples.append(_detection_examples(study, shown))
        except UserError as error:
            # Scores rest on the stores, and outlive the audio files.
            logger.warning("The page will show no detected clips: %s", error)
    if study.separations and study.separations[0].references:
        examples.append(_separation_examples(study, entries[0]))
    trainings: dict[str, Mapping[Path, Config | None]] = {
        "Detector training": {s.experiment: s.description.detector for s in study.systems},
        "Separator training": {t.experiment: t.description.separator for t in study.separations},
    }
    configurations: dict[str, str] = {}
    for title, configs in trainings.items():
        configurations |= {folder.name: each.to_yaml() for folder, each in configs.items() if each}
        files = {folder.name: folder / "history.json" for folder in configs}
        if histories := {name: read_json(file) for name, file in files.items() if file.exists()}:
            galleries.append(learning_gallery(title, histories))
    if study.recipe:
        configurations["the recipe"] = study.recipe
    picture = data_uri("image/png", sweep) if sweep else None
    return Extras(sections, galleries, picture, [e for e in examples if e.clips], configurations)


def _precision_against_recall(study: Study, entries: Sequence[Entry]) -> Gallery:
    clips = next(each for each in study.test_sets if each.name == study.headline_set)
    systems: dict[str, dict[str, PrecisionRecall]] = {}
    for entry, (system, *_) in zip(entries, study.seeds_by_system.values(), strict=False):
        scored, tuned = system.scored(clips), system.tuned
        scores = scored.frame_scores(tuned.late_fusion)
        curves = measure_curves(
            scored.reference, scores, tuned.postprocessing, study.criteria.collar
        )
        result = detection_runs(entry)[0]
        counts, systems[entry.system] = result.counts["collar"], {}
        for name, curve in zip(scores.classes, curves, strict=True):
            label = result.reference.classes.index(name)
            hits, detected = counts.hits[:, label].sum(), counts.detected[:, label].sum()
            chosen = (hits / max(curve.true_events, 1), hits / detected) if detected else None
            systems[entry.system][name] = PrecisionRecall(curve, chosen)
    seed = ", from the first seed" if len(entries[0].runs) > 1 else ""
    note = (
        f"On {wording.set_title(entries[0].row)}{seed}, matched as for collar F1. A dot marks the "
        "model's own operating point; “sedsep detect --precision” chooses another."
    )
    return precision_recall_gallery(note, systems)


def _detection_examples(study: Study, entries: Sequence[Entry]) -> Examples:
    """Of a system with sources to play if there is one: the best of them on the tuning set."""
    pairs = zip(entries, (seeds[0] for seeds in study.seeds_by_system.values()), strict=True)
    entry, system = max(pairs, key=lambda pair: (bool(pair[1].sources), pair[1].tuned.objective))
    audio = next(each for each in study.test_sets if each.name == entry.set)
    data_set, rate, read = audio.data, audio.corpus.sample_rate, audio.reader()
    whole = as_scored(data_set)
    assert whole.events is not None
    tables = next(iter(entry.detections.values())), whole.events
    separated = Store(system.sources(audio)) if system.sources else None
    scores = detection_runs(entry)[0].per_clip.loc[whole.clips["filename"]].reset_index(drop=True)
    # Clips with more events say more; one with none that is left alone says nothing.
    scores = scores[(scores["events"] > 0) | (scores["collar_f1"] < 1)]
    scores = scores.sort_values("events", ascending=False, kind="stable")
    examples = []
    for rank, row in extremes(scores["collar_f1"], DETECTION_CLIPS):
        recording, clip = whole.clips.iloc[row], row
        detected, true = (table[table["filename"] == recording["filename"]] for table in tables)
        note = (
            f"Collar F1 {scores['collar_f1'][row]:.2f}: {len(true)} true, {len(detected)} detected."
        )
        if whole is not data_set:
            clip, detected, true = _telling_clip(data_set.clips, recording, detected, true)
            note += " Those figures are for the whole recording."
        name, duration = data_set.clips.loc[clip, ["filename", "duration"]]
        samples = max(round(duration * rate), 1)
        mixture = read(np.array([clip]))[0, :samples]
        sources = separated.read([clip])[0, :, :samples] if separated else np.zeros((0, 0))
        title, events = f"{rank}: {name}", (detected, true)
        examples.append(make_example(title, note, mixture, sources, rate, events))
    note = f"The best and worst clips of {entry.set} for the system “{entry.system}”."
    return Examples("Detected clips", note, examples)


def _telling_clip(
    clips: pd.DataFrame, recording: pd.Series, detected: pd.DataFrame, true: pd.DataFrame
) -> tuple[int, pd.DataFrame, pd.DataFrame]:
    """The row of the recording's clip whose number of events is most wrong, or else largest; and
    the detected and true events in it, timed from its start."""
    delays = (clips["start"] - recording["start"]).round(9)
    is_own = (clips["path"] == recording["path"]) & delays.between(0, recording["duration"], "left")
    starts = delays[is_own].sort_values()
    edges = [*starts, recording["duration"]]
    found, wanted = (np.histogram(table["onset"], edges)[0] for table in (detected, true))
    clip = starts.index[np.lexsort((wanted, np.abs(found - wanted)))[-1]]

    def within(events: pd.DataFrame) -> pd.DataFrame:
        times = (events[["onset", "offset"]] - starts[clip]).clip(0, clips["duration"][clip])
        return events.assign(**times)[times["onset"] < times["offset"]]

    return clip, within(detected), within(true)


def _separation_examples(study: Study, entry: Entry) -> Examples:
    """Of the first separator, among the mixtures of several sources."""
    test = study.separations[0]
    assert test.references is not None
    names = test.references.table["filename"].unique()
    gains = _improvements(entry.runs[0])
    examples = []
    ranked = extremes(gains.dropna(), SEPARATION_CLIPS)
    chosen = separated_clips(test, BY_STEM, np.array([clip for _, clip in ranked], int))
    for (rank, clip), (references, estimates) in zip(ranked, chosen, strict=True):
        title, note = f"{rank}: {names[clip]}", f"Mean SI-SNRi {gains[clip]:.1f} dB."
        rate = test.description.sample_rate
        examples.append(make_example(title, note, references.sum(0), estimates, rate))
    note = f"The best and worst mixtures of {entry.set} for the system “{entry.system}”."
    return Examples("Separated clips", note, examples)


def _improvements(result: Result) -> pd.Series:
    """Each mixture's mean SI-SNRi; NaN for a single source, which has none."""
    if isinstance(result, MeanOfClips):
        return pd.DataFrame(result.values).mean(axis=1)
    assert isinstance(result, SeparationResult)
    return pd.Series([r.improvement.mean() if r.sources > 1 else np.nan for r in result.records])
