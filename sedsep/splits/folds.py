"""Dealing groups of recordings into the folds of a cross-validation."""

from pathlib import Path

import pandas as pd

from sedsep.errors import UserError
from sedsep.splits.dealing import deal


def deal_folds(
    sources: pd.DataFrame, events: pd.DataFrame, folders: list[Path], seed: int
) -> dict[str, str]:
    """The name of the fold that tests on each group. A group keeps the fold that it has had."""
    labelled = sources[sources["kind"] == "strong"]
    groups = set(labelled["group"])
    # The largest fold must leave a group to train on and one to validate on.
    if len(folders) < 2 or len(groups) < max(len(folders), 4 if len(folders) == 2 else 3):
        raise UserError(
            f"--folds {len(folders)}: there are {len(groups)} groups of recordings with timed "
            "labels. Give at least 2 folds, so that each tests on a group and leaves two others."
        )
    fixed: dict[str, str] = {}
    for folder in folders:
        if (path := folder / "splits.tsv").is_file():
            table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False)
            is_tested = labelled["recording"].isin(table["filename"][table["split"] == "test"])
            fixed |= dict.fromkeys(labelled["group"][is_tested], folder.name)
    shares = {folder.name: 1 / len(folders) for folder in folders}
    return deal(labelled.assign(filename=labelled["recording"]), events, shares, seed, fixed)
