"""Stage 0: obtain the corpus."""

import logging
from typing import Annotated

from sedsep.corpora import mini
from sedsep.corpora.zenodo import check_disk_space
from sedsep.files import locked
from sedsep.jobs.request import is_dry_run
from sedsep.recipe.commands import Job, Jobs, Output, command
from sedsep.recipe.corpus import chosen_corpus, corpus_provider, mini_corpus
from sedsep.recipe.launch import complete
from sedsep.recipe.run import Run

logger = logging.getLogger(__name__)


@command
def generate_mini(
    output: Output, seed: Annotated[int, "of the sounds"] = 0, job: Job = 1, jobs: Jobs = 1
) -> None:
    """Write the mini corpus, in the layouts of DESED and FUSS."""
    mini.generate(output, seed, job - 1, jobs)


def run_stage(run: Run) -> None:
    from sedsep.recipe.variants import read_variants  # The jobs above do without torch.

    origin, soundbank = chosen_corpus(run)
    provider = corpus_provider(run, origin, soundbank)
    # Find a mistake in a model's configuration now, and not after hours of downloading.
    read_variants(run, origin == "full")
    if provider.is_published and is_dry_run((run.options.cmd or run.options.train_cmd).split()):
        logger.info("Dry run: nothing is downloaded or unpacked, so the corpus must be there.")
        return
    provider.check_needs()
    check_disk_space(provider.pending_downloads())
    if origin == "mini":
        complete(run, [mini_corpus(run)])
    elif provider.is_published:
        with locked(run.workdir / "downloads"):
            provider.obtain()
