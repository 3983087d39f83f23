"""Reading DESED's tables and audio into sets."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sedsep.corpora.clips import Stem, locate_clips, separation_set
from sedsep.corpora.datadir import COLUMNS, DataSet, Kind, SetInfo, Use
from sedsep.corpora.desed import layout
from sedsep.corpora.desed.jams import labels_from_jams
from sedsep.corpora.desed.layout import CLASSES, SetPaths, Year
from sedsep.errors import UserError
from sedsep.labels.events import Labels, no_events, no_tags
from sedsep.labels.reading import read_labels
from sedsep.soundscapes.sampling import seeded

logger = logging.getLogger(__name__)

WEAK_HELD_OUT = 0.1
SYNTHETIC_HELD_OUT = 0.2
USES: dict[str, tuple[Use, ...]] = {
    "synthetic_train": ("train",),
    "synthetic_validation": ("validation", "test"),
    "weak": ("train",),
    "weak_validation": ("validation",),
    "unlabelled": ("train",),
    "validation": ("tuning", "test"),
    "public_eval": ("test",),
    "strong_real": (),
}


def read_sets(
    root: Path, synthetic: Year | None = None, strong_real: bool = False
) -> list[DataSet]:
    """The sets that `root` has. The set `strong_real` is trained on only if that is asked for."""
    release = layout.choose_synthetic(root, synthetic)
    sets = _read_synthetic(root, release) if release else []
    if weak := _read_set(root, "weak", "weak", layout.WEAK):
        sets += _hold_out(weak, "weak_validation", WEAK_HELD_OUT)
    unlabelled = _read_set(root, "unlabelled", "unlabelled", layout.UNLABELLED)
    validation = _read_set(root, "validation", "strong", layout.VALIDATION)
    public_eval = _read_set(root, "public_eval", "strong", layout.PUBLIC_EVAL)
    sets += filter(None, (unlabelled, validation, public_eval))
    if real := _read_set(root, "strong_real", "strong", layout.STRONG_REAL):
        # Its table lists some clips of the validation set, which must not be trained on.
        real = _select(real, _listed(real) - (_listed(validation) if validation else set()))
        info = SetInfo(kind="strong", uses=("train",) if strong_real else ())
        sets.append(replace(real, info=info))
    elif strong_real:
        raise UserError(f"{root}: has no metadata/{layout.STRONG_REAL.table} to train on.")
    renderable = release and release.train.find_files(root, ".jams")
    if not renderable and not any(len(each.clips) for each in sets):
        raise _nothing_usable(root)
    return sets


def _nothing_usable(root: Path) -> UserError:
    places = [release.train for release in layout.RELEASES]
    places += [layout.WEAK, layout.UNLABELLED, layout.VALIDATION, layout.PUBLIC_EVAL]
    looked = "".join(f"\n  metadata/{place.table}, audio/{place.folders[0]}/" for place in places)
    return UserError(
        f"{root}: no usable DESED audio. Give the folder that holds audio/ and metadata/, "
        f"or run stage 0. Looked for:{looked}"
    )


def _read_synthetic(root: Path, release: layout.Synthetic) -> list[DataSet]:
    def read(name: str, place: SetPaths) -> DataSet | None:
        soundscapes = _read_set(root, name, "strong", place)
        return soundscapes and replace(soundscapes, stems=_find_stems(soundscapes, place, root))

    if not (train := read("synthetic_train", release.train)):
        return []
    separate = release.validation != release.train
    if separate and (validation := read("synthetic_validation", release.validation)):
        return [train, validation]
    return _hold_out(train, "synthetic_validation", SYNTHETIC_HELD_OUT)


def _read_set(root: Path, name: str, kind: Kind, place: SetPaths) -> DataSet | None:
    if not (labels := _find_labels(root, kind, place)):
        return None
    folders = place.find_folders(root) or [root.absolute() / "audio" / place.folders[0]]
    clips, left_out = locate_clips(name, labels.filenames, folders)
    events = _rows(labels.events, clips.filename) if kind == "strong" else None
    tags = _rows(labels.tags, clips.filename) if kind == "weak" else None
    info = SetInfo(kind=kind, uses=USES[name])
    return DataSet(name, info, clips, events, tags, left_out=left_out)


def _find_labels(root: Path, kind: Kind, place: SetPaths) -> Labels | None:
    if table := place.find_table(root):
        labels = read_labels(table)
        if kind not in ("unlabelled", labels.kind):
            raise UserError(f"{table}: expected {kind} labels, but the table is {labels.kind}.")
        return labels
    if jams := place.find_files(root, ".jams"):
        return labels_from_jams(jams)
    if not (audio := place.find_files(root, ".wav")):
        return None
    if kind == "unlabelled":
        return Labels(no_events(), no_tags(), [path.name for path in audio], "unlabelled")
    logger.warning("%s is skipped: %s has no metadata/%s.", audio[0].parent, root, place.table)
    return None


def _find_stems(soundscapes: DataSet, place: SetPaths, root: Path) -> pd.DataFrame | None:
    """The stems of each clip whose stems are all readable."""
    assert soundscapes.events is not None
    classes = {*CLASSES, *soundscapes.events.event_label}
    found: dict[str, list[Stem]] = {}
    for folder in place.find_folders(root):
        present = {entry.name for entry in folder.iterdir()}
        for clip in soundscapes.clips.filename:
            beside = layout.stems_folder(folder / clip)
            if beside.name in present and (stems := layout.list_stems(beside)):
                found.setdefault(clip, [_as_target_or_other(stem, classes) for stem in stems])
    if not found:
        return None
    checked = separation_set(f"the stems of {soundscapes.name}", soundscapes.info, found)
    if checked.left_out is not None and len(faults := checked.left_out.detail):
        logger.warning("%d clips are used without their stems. %s", len(faults), faults[0])
    return checked.stems


def _as_target_or_other(stem: Stem, classes: Collection[str]) -> Stem:
    """The soundscapes of 2021 hold foreground sounds that their labels leave out."""
    unlabelled = stem.role == "foreground" and stem.label not in classes
    return Stem("other", "", stem.path) if unlabelled else stem


def _hold_out(whole: DataSet, name: str, share: float) -> list[DataSet]:
    """Split off `share` of the listed clips as the set `name`, and return both sets.

    The choice does not depend on which clips' audio is missing.
    """
    listed = sorted(_listed(whole))
    count = min(max(round(share * len(listed)), 1), len(listed) - 1)
    chosen = {listed[index] for index in seeded(name).permutation(len(listed))[:count]}
    info = SetInfo(kind=whole.info.kind, uses=USES[name])
    held_out = replace(_select(whole, chosen), name=name, info=info)
    return [_select(whole, set(listed) - chosen), held_out]


def _listed(data: DataSet) -> set[str]:
    assert data.left_out is not None
    return {*data.clips.filename, *data.left_out.filename}


def _select(data: DataSet, filenames: Collection[str]) -> DataSet:
    tables = {name: rows for name in COLUMNS if (rows := getattr(data, name)) is not None}
    return replace(data, **{name: _rows(rows, filenames) for name, rows in tables.items()})


def _rows(table: pd.DataFrame, filenames: Collection[str]) -> pd.DataFrame:
    return table[table.filename.isin(filenames)].reset_index(drop=True)
