"""Making a self-contained recipe for users' own data from the template."""

import math
import shlex
import shutil
import sysconfig
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from sedsep.config import load_config, read_yaml, validate
from sedsep.corpora.findings import Findings
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.recordings import Recordings
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.errors import UserError
from sedsep.recipe import TEMPLATE
from sedsep.recipe.config import RecipeConfig
from sedsep.recipe.pretraining import choose_pretraining
from sedsep.recipe.sample_rate import HIGHEST_AUDIBLE_RATE, choose_rate
from sedsep.recipe.sizing import choose_clip, choose_set_sizes
from sedsep.soundscapes.soundbank import SPLITS, scan_soundbank

SOUND_COLUMNS = ["path", "start", "duration", "label"]
COMMENTS = {
    "base": "The template's recipe, which says how each set is mixed.",
    "tasks": "Detection needs labels or a soundbank, and separation stems or a soundbank.",
    "sample_rate": "The model hears up to half of this. Audio at other rates is resampled.",
    "clip_seconds": "A training step costs in proportion to sample_rate x clip_seconds.",
    "start_from": "The model to fine-tune, which decides the sample rate and the networks.",
    "recordings": "split_by: recording or site, a site being a folder directly below the audio.",
    "soundbank": "A folder of isolated sounds for each class.",
    "soundbank_splits": "The table that gives each sound's split or group.",
    "mixed_sets": "Sizes that suit the number of sounds and classes.",
}


@dataclass(frozen=True)
class RecipeOptions:
    """The user's options. One that is `None` is chosen to suit the audio."""

    sample_rate: int | None = None
    clip_seconds: float | None = None
    start_from: Path | None = None


def create_recipe(
    folder: Path, data: RecordingsConfig | Path, options: RecipeOptions, splits: Path | None = None
) -> None:
    """`data` is recordings or a soundbank, with absolute paths. Nothing is overwritten.

    `splits` is a soundbank's table of splits or groups. Recordings have theirs in `data`.
    """
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder}: exists already. Choose another folder, or remove this one.")
    for source in [data] if isinstance(data, Path) else [*data.labels, data.stems]:
        if source and folder.is_relative_to(source):
            raise UserError(
                f"{folder}: lies in {source}, so would be read as data. Put it outside."
            )
    given = {key: value for key, value in asdict(options).items() if value is not None}
    validate(RecipeConfig, read_yaml(TEMPLATE / "conf" / "recipe.yaml") | given, "options")
    if isinstance(data, Path):
        values, events = _soundbank_recipe(data, splits, options)
    else:
        values, events = _recordings_recipe(data, options)
    partial = folder.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        _copy_template(partial)
        _configure(partial / "conf", values)
        if "detection" in values["tasks"] and not options.start_from:
            presets = partial / "conf" / "detector"
            choose_pretraining(presets, values["sample_rate"], values["clip_seconds"], events)
        # Fill an existing empty folder instead of replacing it, since a shell may be in it.
        if folder.exists():
            for entry in partial.iterdir():
                entry.rename(folder / entry.name)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _soundbank_recipe(
    soundbank: Path, splits: Path | None, options: RecipeOptions
) -> tuple[dict[str, Any], list[float]]:
    """The keys of `recipe.yaml`, and the lengths of the labelled events."""
    template = load_config(RecipeConfig, TEMPLATE / "conf" / "recipe.yaml")
    sounds = scan_soundbank(soundbank, template.seed, splits)
    targets = sounds[sounds["role"] == "foreground"]
    if set(targets["split"]) != set(SPLITS):
        raise UserError(f"{soundbank}: has too few sounds. Give each class three files or more.")
    targets = targets.assign(start=targets.get("start", 0.0))
    timing = _rate_and_clip(
        options, list(targets["path"]), targets, list(targets["duration"]), math.inf, []
    )
    values = {"base": "mixing.yaml", "tasks": list(template.tasks), **timing}
    values["soundbank"] = str(soundbank)
    if splits:
        values["soundbank_splits"] = str(splits)
    if sizes := choose_set_sizes(template.mixed_sets, sounds):
        values["mixed_sets"] = {name: {"clips": clips} for name, clips in sizes.items()}
    return values, list(targets["duration"])


def _recordings_recipe(
    config: RecordingsConfig, options: RecipeOptions
) -> tuple[dict[str, Any], list[float]]:
    """The keys of `recipe.yaml`, and the lengths of the labelled events."""
    corpus = OwnCorpus(config, Findings())
    tasks, paths, durations, events, weak = [], [], [], [], []
    sounds = pd.DataFrame(columns=SOUND_COLUMNS)
    if recordings := corpus.recordings:
        table = recordings.table[recordings.table["kind"] != "unlabelled"]
        if table.empty:
            cause = f"{config.audio}: no usable recording has labels."
            raise UserError("\n".join([cause, *corpus.findings.lines()]))
        tasks, paths, durations = ["detection"], list(table["path"]), list(table["duration"])
        events = list(recordings.events["offset"] - recordings.events["onset"])
        weak = list(table["duration"][table["recording"].isin(recordings.tags["filename"])])
        sounds = _labelled_sounds(recordings)
    if corpus.stems:
        mixtures, stems, _ = corpus.stems
        if mixtures.empty:
            cause = f"{config.stems}: no mixture is usable."
            raise UserError("\n".join([cause, *corpus.findings.lines()]))
        tasks.append("separation")
        paths = paths or list(stems["path"])
        durations += list(mixtures["duration"])
    corpus.check_tables()
    given = config.model_dump(mode="json", exclude_defaults=True) | {"split_by": config.split_by}
    timing = _rate_and_clip(options, paths, sounds, events, max(durations), weak)
    return {"tasks": tasks, **timing, "recordings": given}, events


def _labelled_sounds(recordings: Recordings) -> pd.DataFrame:
    """Where each label lies in its file. A weak label spans its recording."""
    labels = pd.concat([recordings.events, recordings.tags])
    rows = labels.merge(recordings.table, left_on="filename", right_on="recording")
    onsets = rows["onset"].fillna(0.0)
    return rows.assign(
        start=rows["start"] + onsets,
        duration=rows["offset"].fillna(rows["duration"]) - onsets,
        label=rows["event_label"],
    )[SOUND_COLUMNS]


def _rate_and_clip(
    options: RecipeOptions,
    paths: list[str],
    sounds: pd.DataFrame,
    events: list[float],
    longest: float,
    weak: list[float],
) -> dict[str, Any]:
    rate, start = options.sample_rate, {}
    if options.start_from:
        from sedsep.inference.pipeline import Pipeline  # torch is slow to import

        model_rate = Pipeline.load(options.start_from).description.sample_rate
        if rate and rate != model_rate:
            raise UserError(
                f"{options.start_from}: is for {model_rate} Hz. Leave out --sample-rate."
            )
        rate, start = model_rate, {"start_from": str(options.start_from.resolve())}
    rate = choose_rate(paths, sounds, rate)
    clip = options.clip_seconds or choose_clip(rate, events, longest, weak)
    return {"sample_rate": rate, "clip_seconds": clip} | start


def _copy_template(folder: Path) -> None:
    unwanted = shutil.ignore_patterns(
        "__pycache__", "data", "downloads", "dump", "exp", "split_record.tsv"
    )
    shutil.copytree(TEMPLATE, folder, ignore=unwanted, copy_function=shutil.copyfile)
    for script in [folder / "run.sh", *folder.glob("utils/*.py")]:
        script.chmod(script.stat().st_mode | 0o111)
    with (folder / "path.sh").open("r+", encoding="utf-8") as file:
        directive, *rest = file.readlines()
        scripts = shlex.quote(sysconfig.get_path("scripts"))
        recorded = ["# The environment that made this recipe.\n", f"PATH={scripts}:$PATH\n\n"]
        file.seek(0)
        file.writelines([directive, *recorded, *rest])


def _configure(conf: Path, values: dict[str, Any]) -> None:
    if "base" in values:
        (conf / "recipe.yaml").rename(conf / values["base"])
    _write_yaml(conf / "recipe.yaml", values, COMMENTS)
    if values["sample_rate"] > HIGHEST_AUDIBLE_RATE:
        quick = conf / "detector" / "quick.yaml"
        changes = {"base": quick.rename(quick.with_stem("audible")).name}
        why = {
            "base": "The template's quick detector.",
            "features": "Linear bands, since half of the mel bands would lie below the ultrasound.",
        }
        _write_yaml(quick, changes | {"features": {"mel_scale": "linear"}}, why)


def _write_yaml(path: Path, values: dict[str, Any], comments: dict[str, str]) -> None:
    blocks = []
    for key, value in values.items():
        style = None if key in ("tasks", "mixed_sets") else False
        text = yaml.safe_dump(
            {key: value}, default_flow_style=style, sort_keys=False, allow_unicode=True, width=10**6
        )
        blocks.append(f"# {comments[key]}\n{text}")
    path.write_text("\n".join(blocks), encoding="utf-8")
