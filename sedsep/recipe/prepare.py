"""Stage 1: read the corpus into `data/`, and say what is usable."""

import logging
import shutil
from pathlib import Path

import pandas as pd

from sedsep.corpora import desed, fuss, mini
from sedsep.corpora.check import class_names, summary
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.findings import Findings
from sedsep.corpora.prepared import Corpus, Mixed, save_sets, soundbank_table, tables_digest
from sedsep.errors import UserError
from sedsep.files import digest, signature, write_text
from sedsep.recipe.checking import check_soundbank, own_sets
from sedsep.recipe.obtain import mini_corpus
from sedsep.recipe.run import Run
from sedsep.soundscapes.soundbank import scan_soundbank
from sedsep.work.dispatch import locked

logger = logging.getLogger(__name__)


def prepare(run: Run) -> None:
    origin, soundbank = run.source
    recipe, sets, contents, findings = run.recipe, [], "", Findings()
    shape = recipe.sample_rate, recipe.clip_seconds
    if soundbank:
        table = scan_soundbank(soundbank, recipe.seed)
        # A folder that is just called "soundbank" is known by its parent.
        name = soundbank.parent.name if soundbank.name == "soundbank" else soundbank.name
        classes = sorted(set(table.loc[table["role"] == "foreground", "label"]))
        _tell(check_soundbank(table, findings), findings)
        contents = save_soundbank(table, run.data)[1]
    elif origin == "recordings":
        sets = own_sets(run, findings)
        _tell(summary(sets), findings)
        name, classes = run.recipe_dir.resolve().name, class_names(sets)
    elif origin == "mini":
        generated = mini_corpus(run)
        generated.require()
        sets = read_official(run, generated.folder / "desed", generated.folder / "fuss")
        name, classes, shape = "mini", list(mini.CLASSES), (mini.SAMPLE_RATE, mini.CLIP_SECONDS)
    else:
        sets = read_official(run, run.corpus_root("desed")[0], run.corpus_root("fuss")[0])
        names = {"detection": "DESED", "separation": "FUSS"}
        name, classes = "+".join(names[task] for task in recipe.tasks), list(desed.CLASSES)
    with locked(run.data):
        corpus = Corpus(
            name=name,
            origin=origin,
            classes=tuple(classes),
            sample_rate=shape[0],
            clip_seconds=shape[1],
            soundbank=soundbank,
            settings=run.preparing_digest,
            contents=contents or digest([tables_digest(each) for each in sets]),
            sets=_replace_sets(sets, name, run.data),
        )
        corpus.write(run.data)
    if origin != "recordings":
        report_sets(sets, run.data)


def read_official(run: Run, desed_root: Path, fuss_root: Path) -> list[DataSet]:
    """The sets that lie in DESED's and in FUSS's layout, as far as the recipe uses them."""
    recipe, sets = run.recipe, []
    if "detection" in recipe.tasks:
        year = recipe.desed_synthetic if desed_root == run.corpus_root("desed")[0] else None
        sets += desed.read_sets(desed_root, year, recipe.desed_strong_real)
    if "separation" in recipe.tasks:
        sets += fuss.read_sets(fuss_root)
    return sets


def save_soundbank(table: pd.DataFrame, data: Path) -> tuple[Path, str]:
    contents = digest([table.drop(columns="path").to_json(), signature(table["path"])])
    write_text(soundbank_table(data, contents), table.to_csv(sep="\t", index=False))
    return soundbank_table(data, contents), contents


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
