"""The keys of a recipe's `conf/recipe.yaml` that describe its data."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt

from sedsep import corpora
from sedsep.config import Config
from sedsep.corpora.desed.layout import Year
from sedsep.corpora.mixed import MixedSet
from sedsep.corpora.own.config import RecordingsConfig
from sedsep.limits import MAX_CLIP_SECONDS, MAX_RECIPE_RATE, MIN_CLIP_SECONDS, MIN_RECIPE_RATE

SetName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


def _check_built_in(name: str) -> str:
    packages = map(Path, corpora.__path__)
    known = {file.parent.name for folder in packages for file in folder.glob("*/provider.py")}
    # These take their files from other keys, or from data/.
    known -= {"local", "own", "soundbank"}
    if name not in known:
        raise ValueError(f"must be one of {', '.join(sorted(known))}")
    return name


BuiltIn = Annotated[str, AfterValidator(_check_built_in)]


class CorpusConfig(Config):
    tasks: tuple[Literal["detection", "separation"], ...] = Field(min_length=1)
    sample_rate: int = Field(ge=MIN_RECIPE_RATE, le=MAX_RECIPE_RATE)
    clip_seconds: float = Field(ge=MIN_CLIP_SECONDS, le=MAX_CLIP_SECONDS)
    seed: NonNegativeInt = 0
    """The seed of splitting and mixing. Training has its own, `--seed`."""
    corpus: BuiltIn | None = None
    """A built-in corpus, by the name of its package in `sedsep.corpora`."""
    soundbank: Path | None = None
    """The default of `--soundbank`, relative to the recipe's folder."""
    soundbank_splits: Path | None = None
    """A table of the soundbank's files, with `filename`, and `split` or `group` or both."""
    recordings: RecordingsConfig | None = None
    """Users' own recordings and labels, or stems, in place of a soundbank."""
    mixed_sets: dict[SetName, MixedSet | None] = Field(default_factory=dict)
    """The sets that stage 2 mixes from a soundbank. `null` removes a set of the `base` file."""
    desed_synthetic: Year | None = None
    """The release of DESED's synthetic soundscapes. By default, the newest that is on disk."""
    desed_strong_real: bool = False
    """Also train on DESED's strongly labelled recordings of 2022."""
    desed_soundbank: bool = False
    """Let a detector with `fresh` mix from DESED's soundbank, if that is on disk."""
    fuss_remixes: dict[SetName, MixedSet] = Field(default_factory=dict)
    """Further sets that stage 2 mixes from FUSS's `fsd_data`."""
