"""Stage 1: read the corpus into `data/`, check it, and say what is usable."""

import logging
from pathlib import Path

from sedsep.corpora.check import report_sets, summary
from sedsep.corpora.inputs import record_inputs
from sedsep.corpora.local.provider import SCRIPT, is_whole_corpus, run_script
from sedsep.corpora.ownership import generated_names, remove_generated
from sedsep.corpora.prepared import (
    Corpus,
    Mixed,
    Origin,
    audio_signature,
    save_sets,
    save_soundbank,
    tables_digest,
)
from sedsep.corpora.provider import Contents
from sedsep.corpora.soundbank.check import check_soundbank
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError
from sedsep.files import digest, locked
from sedsep.recipe.checking import read_corpus
from sedsep.recipe.corpus import (
    chosen_corpus,
    corpus_provider,
    mini_corpus,
    read_history,
    write_history,
)
from sedsep.recipe.run import Run

logger = logging.getLogger(__name__)


def run_stage(run: Run) -> None:
    origin, soundbank = chosen_corpus(run)
    if origin != "local" and is_whole_corpus(run.data):
        raise UserError(
            f"{run.data} holds a hand-written corpus. Give another --workdir for this one."
        )
    if origin == "mini":
        mini_corpus(run).require()
    with locked(run.data):
        if origin == "local":
            _make_local_sets(run)
        report, history = ValidationReport(), read_history(run, origin)
        contents = read_corpus(run, report, history)
        _report(contents, report, run.data)
        if report.fatal:
            raise UserError(
                "the errors above would make results wrong. Correct them and run again."
            )
        write_history(run, origin, history)
        _save(run, contents, origin, soundbank)
        record_inputs(corpus_provider(run, origin, soundbank))


def _make_local_sets(run: Run) -> None:
    """Leave only the user's sets in `data/`, and run the script that writes them, if any."""
    before = Corpus.read(run.data)
    if not before or before.origin != "local":
        remove_generated(run.data, keep=set())
        Mixed.path(run.data).unlink(missing_ok=True)
    # Later stages must not use the sets until they have passed the checks.
    Corpus.path(run.data).unlink(missing_ok=True)
    if (run.recipe_dir / SCRIPT).exists():
        logger.info("Running %s %s", SCRIPT, run.data)
        run_script(run.recipe_dir, run.data)
    else:
        logger.info("The corpus is the hand-written sets in %s", run.data)


def _save(run: Run, contents: Contents, origin: Origin, soundbank: Path | None) -> None:
    if contents.sounds is None:
        contents_digest = digest([tables_digest(each) for each in contents.all_sets])
    else:
        contents_digest = save_soundbank(contents.sounds, run.data)[1]
    _remove_earlier_sets(contents, run.data)
    signatures = save_sets(contents.sets, run.data)
    signatures |= {each.name: audio_signature(each) for each in contents.hand_written}
    sample_rate, seconds = contents.clip_format or (run.recipe.sample_rate, run.recipe.clip_seconds)
    Corpus(
        name=contents.name,
        origin=origin,
        classes=tuple(contents.classes),
        sample_rate=sample_rate,
        clip_seconds=seconds,
        channel=run.recipe.recordings.channel if run.recipe.recordings else None,
        soundbank=soundbank,
        settings=run.preparing_digest,
        contents=contents_digest,
        sets=signatures,
    ).write(run.data)


def _remove_earlier_sets(contents: Contents, data: Path) -> None:
    """Remove the sets that the corpus no longer has, and all that were mixed for another one."""
    before, mixed = Corpus.read(data), Mixed.read(data)
    stale = set(before.sets) if before else set()
    if before and mixed and before.name != contents.name:
        stale |= set(mixed.sets)
    stale -= {each.name for each in contents.sets}
    remove_generated(data, keep=generated_names(data) - stale)
    if before and before.name != contents.name:
        Mixed.path(data).unlink(missing_ok=True)
    # Until the new record is written, a killed run must not leave the old one over new tables.
    Corpus.path(data).unlink(missing_ok=True)


def _report(contents: Contents, report: ValidationReport, data: Path) -> None:
    if contents.sounds is not None:
        logger.info("%s", check_soundbank(contents.sounds, report))
    if any(each.left_out is not None for each in contents.sets):
        # A published corpus lists clips that may be missing, so say how many were found.
        report_sets(contents.all_sets, data)
    elif contents.all_sets:
        logger.info("%s", summary(contents.all_sets))
    for line in report.lines():
        logger.info("%s", line)
