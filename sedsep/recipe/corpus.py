"""Which corpus a run uses, and the provider that obtains and prepares it."""

import importlib
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from sedsep.corpora.local.provider import SCRIPT, has_new_sets, is_whole_corpus
from sedsep.corpora.prepared import Origin
from sedsep.corpora.provider import CorpusProvider
from sedsep.corpora.split_records import SPLIT_BY_SEDSEP, SplitRecords
from sedsep.inference.learnt_audio import split_of_model
from sedsep.recipe.cache import Step, key
from sedsep.splits.record import SplitHistory, SplitRecord

if TYPE_CHECKING:
    from sedsep.recipe.run import Run

logger = logging.getLogger(__name__)

PACKAGES = {"full": "desed_fuss", "recordings": "own"}
"""The origins in `data/corpus.json` that are not the name of their package."""


def chosen_corpus(run: "Run") -> tuple[Origin, Path | None]:
    """The corpus that stages 0 and 1 bring in, and its soundbank if it is one."""
    options, recipe = run.options, run.recipe
    if options.corpus:
        return options.corpus, None
    if options.soundbank:
        return "soundbank", options.soundbank.resolve()
    if (run.recipe_dir / SCRIPT).exists() or is_whole_corpus(run.data):
        return "local", None
    if recipe.corpus:
        return recipe.corpus, None
    if recipe.recordings:
        return "recordings", None
    if recipe.soundbank:
        return "soundbank", (run.recipe_dir / recipe.soundbank.expanduser()).resolve()
    return "local" if has_new_sets(run.data) else "mini", None


def corpus_provider(run: "Run", origin: Origin, soundbank: Path | None) -> CorpusProvider:
    module = importlib.import_module(f"sedsep.corpora.{PACKAGES.get(origin, origin)}.provider")
    folder = mini_corpus(run).folder if origin == "mini" else soundbank
    return module.Provider(run.recipe, run.recipe_dir, run.workdir, folder)


def mini_corpus(run: "Run") -> Step:
    seed, root = run.recipe.seed, run.data / "local"
    return Step(0, "generate-mini", {"seed": seed}, root, "mini", key("MiniCorpus", seed=seed))


def read_history(run: "Run", origin: str) -> SplitHistory:
    """What stage 1 has to respect if it splits the corpus itself."""
    if origin not in SPLIT_BY_SEDSEP:
        return SplitHistory()
    start = run.start_from
    of_model = split_of_model(start) if start else SplitRecord()
    if start and not of_model:
        logger.warning(
            "%s has no record of the audio that it learnt from, and does not lie in its work "
            "directory. If it learnt from any of this audio, give the file in exp/models there, or "
            "put that audio in train with `splits`.",
            start.path,
        )
    return SplitHistory(_records(run, origin).read(), of_model)


def write_history(run: "Run", origin: str, history: SplitHistory) -> None:
    if history.decided:
        _records(run, origin).write(history.decided, history.earlier)


def _records(run: "Run", origin: str) -> SplitRecords:
    return SplitRecords(run.recipe, origin, run.recipe_dir, run.data, run.preparing_digest)
