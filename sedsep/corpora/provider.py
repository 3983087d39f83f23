"""What stages 0 to 2 ask of a corpus.

A corpus is a package of `sedsep.corpora` whose `provider.py` has a class `Provider`.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import pandas as pd

from sedsep.corpora.datadir import DataSet
from sedsep.corpora.mixed import MixedSet
from sedsep.corpora.pairing import pair_splits
from sedsep.corpora.validation_report import ValidationReport
from sedsep.corpora.zenodo import Download
from sedsep.splits.record import SplitHistory

if TYPE_CHECKING:
    from sedsep.corpora.config import CorpusConfig


class Render(NamedTuple):
    """A JAMS file that Scaper has to render. These are the arguments of `render_jams`."""

    jams: Path
    audio: Path
    foreground: Path
    background: Path


class Root(NamedTuple):
    path: Path
    may_fetch: bool


@dataclass(frozen=True)
class Contents:
    """What a corpus holds."""

    name: str
    classes: Sequence[str]
    sets: list[DataSet] = field(default_factory=list)
    sounds: pd.DataFrame | None = None
    """Isolated sounds, from which stage 2 mixes the recipe's `mixed_sets`."""
    clip_format: tuple[int, float] | None = None
    """The sample rate and the clips' seconds, if the corpus overrules the recipe's."""
    hand_written: list[DataSet] = field(default_factory=list)
    """The user's sets in `data/`. Stage 1 adds them, and leaves their files as they are."""

    @property
    def all_sets(self) -> list[DataSet]:
        return [*self.sets, *self.hand_written]


@dataclass(frozen=True)
class CorpusProvider(ABC):
    """Obtains and prepares one corpus for one recipe. Only `prepare` has to be written."""

    is_published: ClassVar[bool] = False
    """Whether stage 0 may download it. Its labels are used as they are, so faults only warn."""
    checks_itself: ClassVar[bool] = False
    """Whether `prepare` runs the checks of stage 1 itself, before it cuts its recordings."""

    config: "CorpusConfig"
    recipe_dir: Path
    workdir: Path
    folder: Path | None = None
    """Where the corpus lies, if the run decides that and not `db.sh`."""
    history: SplitHistory = field(default_factory=SplitHistory)
    """For a corpus that sedsep splits itself: the earlier splits that it has to keep."""

    def pending_downloads(self) -> list[Download]:
        """What `obtain` would download or unpack. Stage 0 checks that the disk has room for it."""
        return []

    def check_needs(self) -> None:  # noqa: B027
        """Fail if something that later stages need is missing. This runs before `obtain`."""

    def obtain(self) -> None:  # noqa: B027
        """Stage 0: bring the corpus's files onto the disk."""

    @abstractmethod
    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        """Stage 1: read the corpus. `frame_seconds` is the length of the detector's frames."""

    def inputs(self) -> list[Path]:
        """The user's files and folders that `prepare` reads. Later stages notice their changes."""
        return []

    def pending_renders(self) -> list[Render]:
        """Stage 2: the soundscapes that Scaper has yet to render."""
        return []

    def rendered_sets(self) -> list[DataSet]:
        """Stage 2: the sets that rendering completes, read again."""
        return []

    def remixes(self) -> tuple[dict[str, MixedSet], pd.DataFrame] | None:
        """Stage 2: further sets to mix, and the isolated sounds to mix them from."""
        return None

    def training_sounds(self) -> pd.DataFrame | None:
        """Stage 2: isolated sounds for dynamic mixing, if the corpus has them beside its clips."""
        return None

    def paired_sets(self, sets: Sequence[DataSet]) -> list[DataSet]:
        """Stage 2: the sets for a separator with `data: paired`, given all the others."""
        return pair_splits(sets, self.config.seed)

    def locate(self, name: str) -> Root:
        """Where the corpus `name` lies, by the variable `NAME` of `db.sh`."""
        root = os.environ.get(name.upper()) or "downloads"
        if root == "downloads":
            return Root(self.workdir / "downloads" / name, may_fetch=True)
        return Root(self.recipe_dir / Path(root).expanduser(), may_fetch=False)
