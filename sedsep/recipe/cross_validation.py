"""Cross-validation over groups: a recipe for each fold."""

import os
from pathlib import Path

import pandas as pd
import yaml

from sedsep.config import load_config
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError
from sedsep.files import write_text
from sedsep.recipe.config import RecipeConfig
from sedsep.splits.folds import deal_folds

NOT_SHARED = {"conf", "data", "downloads", "dump", "exp", "folds", "split_record.tsv"}
"""What a fold has of its own. Everything else in the recipe's folder is linked."""


def make_folds(recipe_dir: Path, count: int) -> list[Path]:
    """Writes the recipes `folds/<i>_of_<count>`, each of which tests on other groups."""
    recipe_dir = recipe_dir.resolve()
    recipe = load_config(RecipeConfig, recipe_dir / "conf" / "recipe.yaml")
    if not (recipe.recordings and recipe.recordings.audio):
        raise UserError(f"{recipe_dir}: cross-validation needs a recipe of labelled recordings.")
    config = recipe.recordings.below(recipe_dir)
    corpus = OwnCorpus(config, ValidationReport())
    if not (corpus.recordings and len(corpus.recordings.table)) or corpus.report.fatal:
        raise UserError("\n".join(corpus.report.errors))
    sources = corpus.sources()
    # A test split that the user has given stays unseen, for the final model.
    sources = sources[sources["given"] != "test"]
    folders = [recipe_dir / "folds" / f"{index + 1}_of_{count}" for index in range(count)]
    folds = deal_folds(sources, corpus.recordings.events, folders, recipe.seed)

    values = {
        "base": "../../../conf/recipe.yaml",
        "recordings": config.model_dump(mode="json") | {"splits": "splits.tsv"},
        "start_from": recipe.start_from and str(recipe_dir / recipe.start_from.expanduser()),
    }
    for folder in folders:
        is_tested = sources["group"].map(folds) == folder.name
        table = pd.DataFrame(
            {
                "filename": sources["recording"],
                "split": is_tested.map({True: "test", False: "train"}),
                "group": sources["group"],
            }
        )
        write_text(folder / "splits.tsv", table.to_csv(sep="\t", index=False))
        write_text(folder / "conf" / "recipe.yaml", yaml.safe_dump(values, allow_unicode=True))
        _link(recipe_dir, folder, NOT_SHARED | {"splits.tsv"})
        _link(recipe_dir / "conf", folder / "conf", {"recipe.yaml"})
    return folders


def _link(source: Path, target: Path, left_out: set[str]) -> None:
    for entry in source.iterdir():
        if entry.name not in left_out and not os.path.lexists(link := target / entry.name):
            link.symlink_to(os.path.relpath(entry, target))
