"""The keys under `recordings` in a recipe's `conf/recipe.yaml`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from sedsep.config import Config
from sedsep.labels.columns import HEADINGS
from sedsep.labels.options import LabelOptions

Paths = Annotated[tuple[Path, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class RecordingsConfig(Config):
    """Paths are absolute, or relative to the recipe's folder."""

    audio: Path | None = None
    """A folder of recordings, or Kaldi's `wav.scp` or the folder that holds it."""
    labels: Paths = ()
    """Label files or folders of them, each strong or weak."""
    labelled: Path | None = None
    """A table of the stretches that were labelled, for recordings that were not labelled whole."""
    stems: Path | None = None
    """A folder with a subfolder of stems for each mixture."""
    channel: int | None = Field(default=None, ge=1)
    """The channel to keep, counted from 1. By default a file's channels are mixed."""
    split_by: Literal["recording", "site"] = "recording"
    """What is kept within one split. A site is a folder directly below `audio`."""
    splits: Path | None = None
    """A table with the columns `filename`, and `split` or `group` or both."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The heading of the label tables' column for a role, as `--column` gives it."""
    classes: tuple[str, ...] = ()
    """The classes to take from the labels. Empty means all."""
    min_confidence: float | None = Field(None, ge=0, le=1)
    """Labels with a lower confidence are left out. The default is 0.5 for soft labels."""
    skip_missing_audio: bool = False
    """Whether to leave out the labels of recordings that are absent, instead of stopping."""

    @field_validator("columns")
    @classmethod
    def _has_known_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        if unknown := sorted(columns.keys() - HEADINGS):
            raise ValueError(f"{unknown[0]} is not one of the roles {', '.join(HEADINGS)}")
        return columns

    @property
    def label_options(self) -> LabelOptions:
        return LabelOptions(
            self.columns, self.classes, self.min_confidence, self.skip_missing_audio
        )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.audio) != bool(self.labels) or not (self.audio or self.stems):
            raise ValueError("give `audio` with its `labels`, or `stems`, or all three")
        if self.labelled and not self.audio:
            raise ValueError("`labelled` is about recordings, so it needs `audio`")
        return self

    def below(self, folder: Path) -> Self:
        def located(path: Path | None) -> Path | None:
            return path and (folder / path.expanduser()).resolve()

        paths = {
            key: located(getattr(self, key)) for key in ("audio", "labelled", "stems", "splits")
        }
        return self.model_copy(update=paths | {"labels": tuple(map(located, self.labels))})
