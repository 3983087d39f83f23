"""Which recordings and mixtures belong together, and which split the user has given them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pandas as pd

from sedsep.corpora.own.config import RecordingsConfig
from sedsep.corpora.own.stems import Mixtures
from sedsep.corpora.validation_report import ValidationReport
from sedsep.splits.constraints import join_copies
from sedsep.splits.fingerprints import CODEC_PADDING
from sedsep.splits.given import (
    apply_splits_table,
    split_named,
    splits_of_folders,
    with_training_split,
)


def group_sources(
    recordings: pd.DataFrame | None,
    mixtures: Mixtures | None,
    config: RecordingsConfig,
    report: ValidationReport,
) -> pd.DataFrame:
    """The recordings and the mixtures in one table, with the columns that `settle` needs."""
    parts, warn = [], report.warnings.append
    if recordings is not None and len(recordings):
        # A file is known by its first recording, since Kaldi's segments may share it.
        names = recordings.groupby("path")["recording"].transform("min")
        sounds = [(path,) for path in recordings["path"]]
        part = recordings.assign(name=names, sound=sounds, is_mixture=False)
        parts.append(_with_folder_splits(part, _below_common_folder(part["path"])))
    if mixtures is not None and len(mixtures.table):
        stems = mixtures.stems.groupby("recording")["path"].agg(tuple)
        table = mixtures.table
        part = table.assign(
            name=table["recording"] + "/", sound=table["recording"].map(stems), is_mixture=True
        )
        parts.append(_with_folder_splits(part, list(table["recording"])))
    sources = pd.concat(parts, ignore_index=True)
    sources["pool"] = sources["is_mixture"].map({False: "recordings", True: "stems"})

    # Groups are named after recordings and not paths, so that moving the audio changes nothing.
    if config.split_by == "site":
        first = sources[~sources["is_mixture"]].groupby("site")["recording"].min()
        sources["group"] = sources["site"].map(first).fillna(sources["site"])
    else:
        sources["group"] = sources["name"].str.removesuffix("/")
    if config.splits:
        sources = apply_splits_table(sources, config.splits, sources["pool"], warn)
    sources["given"] = with_training_split(sources["given"])
    files = [] if mixtures is None else mixtures.files
    present = set(sources["name"])
    related = [(f"{name}/", (path,)) for name, path in files if f"{name}/" in present]
    return join_copies(sources, warn, related, _named_alike(sources))


def _below_common_folder(paths: pd.Series) -> list[str]:
    common = os.path.commonpath([str(Path(path).parent) for path in paths.unique()])
    return [Path(path).relative_to(common).as_posix() for path in paths]


def _with_folder_splits(sources: pd.DataFrame, paths: list[str]) -> pd.DataFrame:
    """Adds `given`. A split's folder is not a site: the sites are the folders inside it."""
    given, sites = splits_of_folders(paths), []
    for path, split, site in zip(paths, given, sources["site"], strict=True):
        first, *rest = PurePosixPath(path).parts
        sites.append((rest[0] if rest[1:] else path) if split and split_named(first) else site)
    return sources.assign(given=given, site=sites)


def _named_alike(sources: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """`take1.wav` and the stems in `take1/` are one take if they are equally long.

    A mixture that was mastered, or recorded in the room, does not sound like its stems' sum.
    """
    recordings = defaultdict(list)
    for each in sources[~sources["is_mixture"]].itertuples():
        path = PurePosixPath(each.recording)
        for key in {path.stem, path.name}:
            recordings[key].append((path.parent.parts, each))
    for mixture in sources[sources["is_mixture"]].itertuples():
        path = PurePosixPath(mixture.recording)
        for folders, each in recordings[path.name]:
            is_near = not folders or not path.parent.parts or folders == path.parent.parts
            if is_near and abs(each.duration - mixture.duration) <= CODEC_PADDING:
                yield mixture.name, each.name
