"""The keys of a recipe's `conf/recipe.yaml`, and of the papers' tables in `conf/tables/`."""

from pathlib import Path

from pydantic import Field, PositiveInt

from sedsep.config import Config
from sedsep.corpora.config import CorpusConfig
from sedsep.corpora.datadir import Family
from sedsep.fusion.names import Integration
from sedsep.scoring.config import ScoringConfig


class RecipeConfig(CorpusConfig):
    start_from: Path | None = None
    """The default of `--start-from`, relative to the recipe's folder."""
    scoring: ScoringConfig = ScoringConfig()
    """What counts as correct in validation, tuning and the report."""


class Row(Config):
    """Files are named as for `--detector-config` and `--separator-config`."""

    detector: str | None = None
    separator: str | None = None
    integrations: tuple[Integration, ...] = ()


class Table(Config):
    title: str
    rows: dict[str, Row] = Field(min_length=1)
    repeats: PositiveInt = 1
    """Each detector is trained with this many seeds, and scores are their mean."""
    separation_tests: tuple[Family, ...] = ()
    """Score every separator on these families; by default each on its own."""
    sweep: bool = False
    """Plot late fusion's scores over p and q."""
