"""Which corpus a run uses, and the provider that obtains and prepares it."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from sedsep.corpora.local.provider import SCRIPT, has_new_sets, is_whole_corpus
from sedsep.corpora.prepared import Origin
from sedsep.corpora.provider import CorpusProvider
from sedsep.recipe.cache import Step, key

if TYPE_CHECKING:
    from sedsep.recipe.run import Run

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
