"""Stage 0: obtain the corpus."""

import logging

from sedsep.corpora import desed, fuss
from sedsep.errors import UserError
from sedsep.jobs.request import is_dry_run
from sedsep.recipe.run import Run
from sedsep.recipe.variants import read_variants
from sedsep.work.dispatch import locked
from sedsep.work.mixing import MiniCorpus

logger = logging.getLogger(__name__)


def mini_corpus(run: Run) -> MiniCorpus:
    return MiniCorpus(root=run.data / "local", name="mini", seed=run.recipe.seed)


def obtain(run: Run) -> None:
    origin, soundbank = run.source
    if soundbank and not soundbank.is_dir():
        raise UserError(f"{soundbank}: no such folder. A soundbank is a folder of sounds by class.")
    # A mistake in a model's configuration should not wait for a download to be found.
    read_variants(run, origin == "full")
    if origin == "mini":
        run.on_cpus([mini_corpus(run)])
    elif origin == "full" and is_dry_run(run.options.train_cmd.split()):
        logger.info("Dry run: nothing is downloaded or unpacked, so the corpus must be there.")
    elif origin == "full":
        with locked(run.workdir / "downloads"):
            if "detection" in run.recipe.tasks:
                root, download = run.corpus_root("desed")
                desed.obtain(root, run.recipe.desed_synthetic, download=download)
            if "separation" in run.recipe.tasks:
                root, download = run.corpus_root("fuss")
                fuss.obtain(root, bool(run.recipe.fuss_remixes), download=download)
