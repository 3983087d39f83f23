"""Reading any corpus, together with the hand-written sets in `data/`, and checking the result."""

from dataclasses import replace

from sedsep.corpora.check import (
    NO_EVENTS,
    check_prepared,
    check_splits,
    has_no_events,
    trained_classes,
)
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.local.cutting import cut_into_clips
from sedsep.corpora.local.tables import read_set
from sedsep.corpora.ownership import hand_written_folders
from sedsep.corpora.provider import Contents, CorpusProvider
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError


def read_and_check(
    provider: CorpusProvider, frame_seconds: float, report: ValidationReport
) -> Contents:
    """Problems are added to `report`. Nothing is written."""
    contents = provider.prepare(frame_seconds, report)
    clip_seconds = (contents.clip_format or (0, provider.config.clip_seconds))[1]
    whole, cut = _read_hand_written(provider, contents, clip_seconds, report)

    of_corpus = ValidationReport() if provider.is_published else report
    if not provider.checks_itself:
        # A provider has measured its audio, and comparing all of a large corpus takes minutes.
        check_prepared(contents.sets, frame_seconds, of_corpus, read_audio=False)
    if whole:
        check_prepared(whole, frame_seconds, report)
    if whole and contents.sets:
        check_splits([*contents.sets, *whole], of_corpus)
    if provider.is_published and (errors := of_corpus.errors):
        report.warnings.append(
            f"{contents.name} is used as published, although the checks found faults "
            f"({len(errors)}). `sedsep check {provider.workdir / 'data'}` lists them."
        )
    if not contents.sets and contents.sounds is None and not report.fatal:
        _check_tasks_have_sets(provider, whole, report)
    train = [each for each in (*contents.sets, *whole) if "train" in each.info.uses]
    labelled = [each for each in train if each.info.kind in ("strong", "weak")]
    is_all = contents.sounds is None and not provider.is_published  # Stage 2 adds no more sets.
    if is_all and "detection" in provider.config.tasks and labelled and has_no_events(labelled):
        report.fatal.append(f"{contents.name}: {NO_EVENTS}")

    added = [name for name in trained_classes(whole) if name not in contents.classes]
    return replace(contents, classes=[*contents.classes, *added], hand_written=cut)


def _read_hand_written(
    provider: CorpusProvider, contents: Contents, clip_seconds: float, report: ValidationReport
) -> tuple[list[DataSet], list[DataSet]]:
    """Each set as it is written, and cut into clips."""
    whole, cut = [], []
    for folder in hand_written_folders(provider.workdir / "data"):
        if folder.name in {each.name for each in contents.sets}:
            report.fatal.append(
                f"{folder}: was written or edited by hand, and {contents.name} has a set of that "
                "name. Delete the folder to have it written again, or use another --workdir."
            )
            continue
        try:
            data_set = read_set(folder, needs_uses=True)
            if data_set.clips.empty:
                raise UserError(f"{folder / 'clips.tsv'}: lists no audio.")
            cut.append(cut_into_clips(data_set, clip_seconds))
            whole.append(data_set)
        except UserError as error:
            report.fatal.append(str(error))
    return whole, cut


def _check_tasks_have_sets(
    provider: CorpusProvider, sets: list[DataSet], report: ValidationReport
) -> None:
    trained = {each.info.kind for each in sets if "train" in each.info.uses}
    needs = {
        "detection": ({"strong", "weak"}, "events.tsv or tags.tsv"),
        "separation": ({"separation"}, "stems.tsv"),
    }
    for task in provider.config.tasks:
        if not trained & needs[task][0]:
            report.fatal.append(
                f"No training set in {provider.workdir / 'data'} has {needs[task][1]}, which "
                f"{task} needs. Add one, or take {task} out of `tasks` in conf/recipe.yaml."
            )
