"""A piece of work, whose folder is named by a digest of everything that decides its result.

So finished work is found again, and changed inputs can neither overwrite it nor be mistaken for it.
"""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from sedsep.config import Config
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.prepared import tables_digest
from sedsep.errors import UserError
from sedsep.files import digest, write_text


class Identified(Config):
    incidental: ClassVar[set[str]] = {"name"}
    """Fields that do not bear on the result, besides those that hold a path."""

    @cached_property
    def key(self) -> str:
        fields = {name: _identity(value) for name, value in self._fields().items()}
        present = {name: value for name, value in fields.items() if value is not None}
        return digest([type(self).__name__, present])

    def inputs(self) -> list["Work"]:
        members = [each for value in self._fields().values() for each in _members(value)]
        return [
            work
            for each in members
            if isinstance(each, Identified)
            for work in ([each] if isinstance(each, Work) else each.inputs())
        ]

    def _fields(self) -> dict[str, Any]:
        names = [name for name in type(self).model_fields if name not in self.incidental]
        return {name: getattr(self, name) for name in names}


class SetReference(Identified):
    """A set in `data/`, as it was when the work was planned."""

    folder: Path
    tables: str
    audio: str

    def load(self) -> DataSet:
        data_set = DataSet.load(self.folder)
        if tables_digest(data_set) != self.tables:
            raise UserError(f"{self.folder} changed while this run was using it. Run it again.")
        return data_set


class Work(Identified):
    stage: ClassVar[int]
    """The stage that does it."""
    sharded: ClassVar[bool] = False
    """Whether every job of an array does a part of it, or one job the whole."""

    root: Path
    name: str

    @abstractmethod
    def run(self, job: int, jobs: int) -> None:
        """Do part `job`, from 1, of `jobs`."""

    @property
    def folder(self) -> Path:
        """The same work may have been done under another name."""
        known = self.root.glob(f"*_{self.key}")
        return min(known, default=self.root / f"{self.name}_{self.key}")

    @property
    def is_done(self) -> bool:
        return (self.folder / ".done").exists()

    def mark_done(self) -> None:
        write_text(self.folder / ".done", "")

    def require(self) -> None:
        """Fail unless this is done, naming the earliest stage that is missing."""
        if not self.is_done:
            for work in sorted(self.inputs(), key=lambda work: work.stage):
                work.require()
            raise UserError(
                f"{self.folder} is missing or unfinished. Stage {self.stage} makes it: run from "
                f"--stage {self.stage} with the same options. (A change of data or configuration "
                "changes this name.)"
            )


def _members(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _identity(value: Any) -> Any:
    if isinstance(value, Identified):
        return value.key
    if isinstance(value, Config):
        # Without defaults, so that a key added by a later release does not orphan experiments.
        return value.model_dump(mode="json", exclude_defaults=True)
    if isinstance(value, tuple):
        return [_identity(each) for each in value]
    return None if isinstance(value, Path) else value
