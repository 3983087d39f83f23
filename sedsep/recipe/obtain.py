"""Stage 0: obtain the corpus."""

import logging

from sedsep.corpora.zenodo import check_disk_space
from sedsep.jobs.request import is_dry_run
from sedsep.recipe.corpus import chosen_corpus, corpus_provider, mini_corpus
from sedsep.recipe.run import Run
from sedsep.recipe.variants import read_variants
from sedsep.work.dispatch import locked

logger = logging.getLogger(__name__)


def obtain(run: Run) -> None:
    origin, soundbank = chosen_corpus(run)
    provider = corpus_provider(run, origin, soundbank)
    # Find a mistake in a model's configuration now, and not after hours of downloading.
    read_variants(run, origin == "full")
    if provider.is_published and is_dry_run(run.options.train_cmd.split()):
        logger.info("Dry run: nothing is downloaded or unpacked, so the corpus must be there.")
        return
    provider.check_needs()
    check_disk_space(provider.pending_downloads())
    if origin == "mini":
        run.on_cpus([mini_corpus(run)])
    elif provider.is_published:
        with locked(run.workdir / "downloads"):
            provider.obtain()
