"""Stage 1: read the corpus into `data/`, and say what is usable."""

import logging
import shutil
from pathlib import Path

import pandas as pd

from sedsep.corpora.check import summary
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.findings import Findings
from sedsep.corpora.prepared import Corpus, Mixed, save_sets, save_soundbank, tables_digest
from sedsep.errors import UserError
from sedsep.files import digest
from sedsep.recipe.checking import check_soundbank, read_corpus
from sedsep.recipe.corpus import chosen_corpus, mini_corpus
from sedsep.recipe.run import Run
from sedsep.recipe.split_history import read_history, write_history
from sedsep.work.dispatch import locked

logger = logging.getLogger(__name__)


def prepare(run: Run) -> None:
    origin, soundbank = chosen_corpus(run)
    if origin == "mini":
        mini_corpus(run).require()
    findings = Findings()
    history = read_history(run, origin)
    read = read_corpus(run, findings, history)
    if read.sounds is not None:
        _tell(check_soundbank(read.sounds, findings), findings)
        contents = save_soundbank(read.sounds, run.data)[1]
    else:
        contents = digest([tables_digest(each) for each in read.sets])
    if origin == "recordings":
        _tell(summary(read.sets), findings)
    sample_rate, seconds = read.clip_format or (run.recipe.sample_rate, run.recipe.clip_seconds)
    with locked(run.data):
        write_history(run, origin, history)
        corpus = Corpus(
            name=read.name,
            origin=origin,
            classes=tuple(read.classes),
            sample_rate=sample_rate,
            clip_seconds=seconds,
            soundbank=soundbank,
            settings=run.preparing_digest,
            contents=contents,
            sets=_replace_sets(read.sets, read.name, run.data),
        )
        corpus.write(run.data)
    if origin != "recordings":
        report_sets(read.sets, run.data)


def report_sets(sets: list[DataSet], data: Path) -> None:
    rows = []
    for each in sets:
        problems = [] if each.left_out is None else list(each.left_out["problem"])
        counts = each.expected, len(each.clips), *map(problems.count, ("missing", "unreadable"))
        rows.append((each.name, each.info.kind, *counts))
    if rows:
        columns = ["set", "kind", "expected", "usable", "missing", "unreadable"]
        logger.info("%s", pd.DataFrame(rows, columns=columns).to_string(index=False))
    if any(each.expected > len(each.clips) for each in sets):
        logger.warning("Clips that are left out are listed in %s/<set>/left_out.tsv", data)


def _tell(contents: str, findings: Findings) -> None:
    logger.info("%s", "\n".join([contents, *findings.lines()]))
    if findings.fatal:
        raise UserError("the errors above would make results wrong. Correct them and run again.")


def _replace_sets(sets: list[DataSet], name: str, data: Path) -> dict[str, str]:
    """Save `sets`, and clear away the tables of another corpus."""
    before = Corpus.read(data)
    # Until the new record is written, a killed run must not leave the old one over new tables.
    Corpus.path(data).unlink(missing_ok=True)
    stale = set(before.sets) - {each.name for each in sets} if before else set()
    if before and before.name != name:
        stale |= set(mixed.sets if (mixed := Mixed.read(data)) else ())
        Mixed.path(data).unlink(missing_ok=True)
    for old in stale:
        shutil.rmtree(data / old, ignore_errors=True)
    return save_sets(sets, data)
