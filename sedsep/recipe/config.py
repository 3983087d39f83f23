"""The keys of a recipe's `conf/recipe.yaml`, and of the papers' tables in `conf/tables/`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from sedsep.config import Config
from sedsep.corpora.datadir import Family
from sedsep.corpora.mixed import MixedSet
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.fusion import Integration

SetName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class RecipeConfig(Config):
    tasks: tuple[Literal["detection", "separation"], ...] = Field(min_length=1)
    sample_rate: int = Field(ge=1000, le=768_000)
    clip_seconds: float = Field(ge=0.05, le=600)
    seed: NonNegativeInt = 0
    """Of splits and mixing. `--seed` is that of training."""
    soundbank: Path | None = None
    """The default of `--soundbank`, relative to the recipe's folder."""
    recordings: RecordingsConfig | None = None
    """Users' own recordings and labels, or stems, in place of a soundbank."""
    start_from: Path | None = None
    """The default of `--start-from`, relative to the recipe's folder."""
    mixed_sets: dict[SetName, MixedSet | None] = Field(default_factory=dict)
    """What stage 2 mixes from a soundbank. `null` takes away a set of the `base` file."""
    desed_synthetic: Literal[2020, 2021] | None = None
    desed_strong_real: bool = False
    """Also train on the strongly labelled recordings of 2022."""
    fuss_remixes: dict[SetName, MixedSet] = Field(default_factory=dict)
    """Further sets for the full corpus, mixed from FUSS's `fsd_data`."""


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
