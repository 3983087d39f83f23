"""Which corpus a run uses, and the provider that obtains and prepares it."""

import importlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from sedsep.checksums import Checksums
from sedsep.corpora.local.provider import SCRIPT, has_new_sets, is_whole_corpus
from sedsep.corpora.prepared import Corpus, Origin
from sedsep.corpora.provider import CorpusProvider
from sedsep.errors import UserError
from sedsep.files import digest, read_json, write_json
from sedsep.recipe.cache import Step, key

if TYPE_CHECKING:
    from sedsep.recipe.run import Run

INPUTS = "inputs.json"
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


def record_inputs(run: "Run", provider: CorpusProvider) -> None:
    write_json(run.data / INPUTS, [_checksum(run, path) for path in provider.inputs()])


def check_inputs(run: "Run", provider: CorpusProvider) -> None:
    """Fail if labels or audio have changed since stage 1. Those that are gone are not missed."""
    roots, record = provider.inputs(), run.data / INPUTS
    if record.exists():
        pairs = zip(roots, read_json(record), strict=False)
        changed = [root for root, old in pairs if old and _checksum(run, root) not in (None, old)]
    else:
        # sedsep 0.2 kept no checksums, so only the dates can tell.
        prepared = Corpus.path(run.data).stat().st_mtime
        changed = [f for root in roots for f in _files(run, root) if f.stat().st_mtime > prepared]
    if changed:
        raise UserError(f"{changed[0]} has changed since stage 1 read it. Run from --stage 1.")
    if not record.exists():
        record_inputs(run, provider)


def _checksum(run: "Run", root: Path) -> str | None:
    """Of the names and the contents of the files at or below `root`."""
    files = [str(file) for file in _files(run, root)]
    names = [file.removeprefix(str(root)) for file in files]
    return digest([names, Checksums(run.dump).of(files)]) if files else None


def _files(run: "Run", root: Path) -> list[Path]:
    """Without hidden files, and without the work directory, which may lie among the user's."""
    files, seen = [root], {folder.resolve() for folder in (run.data, run.dump, run.exp)}
    for folder, subfolders, names in os.walk(root, followlinks=True):
        is_new = (real := Path(folder).resolve()) not in seen
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if is_new and name[0] != ".")
        files += [Path(folder, name) for name in sorted(names) if is_new and name[0] != "."]
    return [file for file in files if os.access(file, os.R_OK) and file.is_file()]
