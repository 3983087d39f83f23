"""The design of a recipe for a soundbank, or for recordings and stems."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from sedsep.corpora.config import CorpusConfig
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.recordings import Recordings
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.corpora.validation_report import ValidationReport
from sedsep.design.choices import Design
from sedsep.design.from_events import EventDesigner
from sedsep.design.pretraining import choose_pretraining
from sedsep.design.sample_rate import HIGHEST_AUDIBLE_RATE, choose_rate
from sedsep.design.sizing import choose_clip, choose_set_sizes
from sedsep.errors import UserError
from sedsep.soundscapes.soundbank import SPLITS, scan_soundbank

if TYPE_CHECKING:
    from sedsep.inference.pipeline import Description

logger = logging.getLogger(__name__)

EARLY_SHARE, FEWEST_EARLY_RECORDINGS = 0.11, 4
SOUND_COLUMNS = ["path", "start", "duration", "label", "is_timed"]
TASKS = "Detection needs labels or a soundbank, and separation stems or a soundbank."


@dataclass(frozen=True)
class RecipeOptions:
    """The user's options. One that is `None` is chosen to suit the audio."""

    sample_rate: int | None = None
    clip_seconds: float | None = None
    start_from: Path | None = None

    @cached_property
    def start_model(self) -> "Description | None":
        if not self.start_from:
            return None
        from sedsep.inference.pipeline import Pipeline  # torch is slow to import

        return Pipeline.load(self.start_from).description


def design_for_soundbank(
    soundbank: Path, splits: Path | None, options: RecipeOptions, template: CorpusConfig
) -> Design:
    sounds = scan_soundbank(soundbank, template.seed, splits)
    targets = sounds[sounds["role"] == "foreground"]
    if set(targets["split"]) != set(SPLITS):
        raise UserError(f"{soundbank}: has too few sounds. Give each class three files or more.")
    targets = targets.assign(start=targets.get("start", 0.0))
    design, lengths = Design(), list(targets["duration"])
    recipe = design.recipe
    recipe.add("base", "mixing.yaml", "The template's recipe, which says how each set is mixed.")
    recipe.add("tasks", list(template.tasks), TASKS)
    rate = _choose_rate(design, options, list(targets["path"]), targets)
    _choose_clip(design, options, rate, lengths, math.inf, [])
    recipe.add("soundbank", str(soundbank), "A folder of isolated sounds for each class.")
    if splits:
        reason = "The table that gives each sound's split or group."
        recipe.add("soundbank_splits", str(splits), reason)
    if sizes := choose_set_sizes(template.mixed_sets, sounds):
        sets = {name: {"clips": clips} for name, clips in sizes.items()}
        recipe.add("mixed_sets", sets, "Sizes that suit the number of sounds and classes.")
    _finish_detector(design, options, lengths, targets["label"].nunique())
    return design


def design_for_recordings(
    config: RecordingsConfig, options: RecipeOptions, template: CorpusConfig
) -> Design:
    corpus, design = OwnCorpus(config, ValidationReport()), Design()
    tasks, paths, durations, lengths, weak = [], [], [], [], []
    sounds = pd.DataFrame(columns=SOUND_COLUMNS)
    if recordings := corpus.recordings and corpus.recordings.or_reviewed():
        table = recordings.table[recordings.table["kind"] != "unlabelled"]
        if table.empty:
            cause = f"{config.audio}: no usable recording has labels."
            raise UserError("\n".join([cause, *corpus.report.lines()]))
        tasks, paths, durations = ["detection"], list(table["path"]), list(table["duration"])
        lengths = list(recordings.events["offset"] - recordings.events["onset"])
        weak = list(table["duration"][table["recording"].isin(recordings.tags["filename"])])
        sounds = _labelled_sounds(recordings)
    if corpus.stems:
        mixtures, stems, _ = corpus.stems
        if mixtures.empty:
            cause = f"{config.stems}: no mixture is usable."
            raise UserError("\n".join([cause, *corpus.report.lines()]))
        tasks.append("separation")
        paths = paths or list(stems["path"])
        durations += list(mixtures["duration"])
    corpus.check_tables()
    design.recipe.add("tasks", tasks, TASKS)
    rate = _choose_rate(design, options, paths, sounds, config.channel)
    designer = None
    if recordings:
        _warn_of_early_labels(recordings, corpus)
        designer = EventDesigner.of(corpus, sounds[sounds["is_timed"]], template.seed)
    lengths = list(designer.split.sounds["duration"]) if designer else lengths
    # A separator's cost depends on a clip's samples, and not on the detector's frames.
    suited = designer.timescale.clip if designer and not corpus.stems else None
    if suited and options.start_model:
        suited = options.start_model.clip_seconds  # The frames are the model's.
    _choose_clip(design, options, rate, lengths, max(durations), weak, suited)
    given = config.model_dump(mode="json", exclude_defaults=True) | {"split_by": config.split_by}
    reason = "split_by: recording or site, a site being a folder directly below the audio."
    design.recipe.add("recordings", given, reason)
    if designer:
        designer.add_to(design, config.channel, bool(options.start_from))
    if recordings:
        _finish_detector(design, options, lengths, designer.events.classes if designer else 1)
    return design


def _labelled_sounds(recordings: Recordings) -> pd.DataFrame:
    """Where each label lies in its file. A weak label spans its recording."""
    labels = pd.concat([recordings.events, recordings.tags])
    rows = labels.merge(recordings.table, left_on="filename", right_on="recording")
    onsets = rows["onset"].fillna(0.0)
    return rows.assign(
        start=rows["start"] + onsets,
        duration=rows["offset"].fillna(rows["duration"]) - onsets,
        label=rows["event_label"],
        is_timed=rows["onset"].notna(),
    )[SOUND_COLUMNS]


def _warn_of_early_labels(recordings: Recordings, corpus: OwnCorpus) -> None:
    ends = recordings.events.groupby("filename")["offset"].max()
    shares = ends / ends.index.map(recordings.durations)
    if len(ends) >= FEWEST_EARLY_RECORDINGS and shares.max() < EARLY_SHARE and not corpus.stretches:
        logger.warning(
            "warning: every label lies in the first tenth of its recording. If the files are "
            "time-expanded, give the times as they are in the files. If only their starts were "
            "labelled, say so with --labelled."
        )


def _choose_rate(
    design: Design,
    options: RecipeOptions,
    paths: list[str],
    sounds: pd.DataFrame,
    channel: int | None = None,
) -> int:
    rate = options.sample_rate
    if options.start_from and options.start_model:
        model_rate = options.start_model.sample_rate
        if rate and rate != model_rate:
            raise UserError(
                f"{options.start_from}: is for {model_rate} Hz. Leave out --sample-rate."
            )
        rate = model_rate
        reason = "The model to fine-tune, which decides the sample rate and the networks."
        design.recipe.add("start_from", str(options.start_from.resolve()), reason)
    rate = choose_rate(paths, sounds, rate, channel)
    reason = "The model hears up to half of this. Audio at other rates is resampled."
    design.recipe.add("sample_rate", rate, reason)
    return rate


def _choose_clip(
    design: Design,
    options: RecipeOptions,
    rate: int,
    lengths: Sequence[float],
    longest: float,
    weak: Sequence[float],
    suited: float | None = None,
) -> None:
    clip, reason = choose_clip(rate, lengths, longest, weak, suited)
    if options.clip_seconds:
        clip, reason = options.clip_seconds, "as given"
    design.recipe.announce(f"Clip length: {clip:g} s", {"clip_seconds": clip}, reason)


def _finish_detector(
    design: Design, options: RecipeOptions, lengths: Sequence[float], classes: int
) -> None:
    rate, clip = (design.recipe.values[key] for key in ("sample_rate", "clip_seconds"))
    if rate > HIGHEST_AUDIBLE_RATE and "features.mel_scale" not in design.quick.values:
        reason = "Linear bands, since half of the mel bands would lie below the ultrasound."
        design.quick.add("features.mel_scale", "linear", reason)
    if not options.start_from:
        choose_pretraining(design, rate, clip, lengths, classes)
