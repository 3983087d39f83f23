"""Checking a recipe's data, before stage 1 or after it."""

from dataclasses import replace
from pathlib import Path

from sedsep.audio import files, recording
from sedsep.audio.files import find_audio
from sedsep.config import load_config
from sedsep.corpora.check import (
    check_decoding,
    check_prepared,
    summary,
)
from sedsep.corpora.clips import Fault, measure_all
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.ownership import SET_MARKERS, generated_names, set_folders
from sedsep.corpora.prepared import Corpus, audio_paths
from sedsep.corpora.provider import Contents
from sedsep.corpora.reading import read_and_check
from sedsep.corpora.soundbank.check import check_soundbank
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError
from sedsep.recipe import TEMPLATE
from sedsep.recipe.config import RecipeConfig
from sedsep.recipe.corpus import chosen_corpus, corpus_provider, read_history
from sedsep.recipe.options import Options
from sedsep.recipe.run import Run
from sedsep.splits.record import SplitHistory


def check_folder(folder: Path, report: ValidationReport) -> str:
    """Check a recipe, a work directory, its `data/` or one set. Returns tables of the contents."""
    with report.collecting(files.logger), report.collecting(recording.logger):
        return _check_folder(folder, report)


def _check_folder(folder: Path, report: ValidationReport) -> str:
    folder = folder.resolve()
    if (folder / "conf" / "recipe.yaml").is_file():
        run = Run(Options(recipe_dir=folder))
        origin, soundbank = chosen_corpus(run)
        if origin in ("recordings", "local"):
            sets = list(read_corpus(run, report).all_sets)
            check_decoding(audio_paths(*sets), report)
            return summary(sets)
        if soundbank:
            measured = measure_all(map(str, find_audio(soundbank)), "Checking sounds").values()
            report.repaired += [f"{f.detail} Left out." for f in measured if isinstance(f, Fault)]
            sounds = read_corpus(run, report).sounds
            assert sounds is not None
            check_decoding(sounds["path"], report)
            return check_soundbank(sounds, report)
    is_set = any((folder / name).exists() for name in SET_MARKERS)
    if not (folders := [folder] if is_set else set_folders(folder) or set_folders(folder / "data")):
        raise UserError(
            f"{folder}: holds no prepared sets, and is not a recipe for your own data. Run stage 1 "
            "first, or make a recipe with `sedsep new-recipe`."
        )
    sets = []
    for each in folders:
        try:
            sets.append(DataSet.load(each))
        except UserError as error:
            damaged = f"{each}: damaged ({error}) Delete it, and run from --stage 1."
            was_generated = each.name in generated_names(each.parent)
            report.fatal.append(damaged if was_generated else str(error))
    check_prepared(sets, _quick_frame_seconds(folders[0].parent), report)
    check_decoding(audio_paths(*sets), report)
    return summary(sets)


def read_corpus(
    run: Run, report: ValidationReport, history: SplitHistory | None = None
) -> Contents:
    """What the run's corpus holds, before any of it is written to `data/`."""
    from sedsep.recipe.variants import read_variants  # torch is slow to import

    origin, soundbank = chosen_corpus(run)
    detectors = [each.detector for each in read_variants(run, origin == "full") if each.detector]
    frame = max((each.frame_seconds(run.recipe.sample_rate) for each in detectors), default=0.0)
    provider = corpus_provider(run, origin, soundbank)
    provider = replace(provider, history=history or read_history(run, origin))
    return read_and_check(provider, frame, report)


def _quick_frame_seconds(data: Path) -> float:
    """The frame length of the quick detector of the recipe around `data`, or of the template."""
    from sedsep.detection.config import DetectorConfig

    quick = Path("conf", "detector", "quick.yaml")
    recipe_dir = data.parent if (data.parent / quick).is_file() else TEMPLATE
    known = Corpus.read(data) or load_config(RecipeConfig, recipe_dir / "conf" / "recipe.yaml")
    return load_config(DetectorConfig, recipe_dir / quick).frame_seconds(known.sample_rate)
