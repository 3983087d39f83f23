"""Steps: commands that each fill one folder, whose name ends in a digest of what decides it.

So finished work is found again, and changed inputs can neither overwrite it nor be mistaken for it.
"""

import logging
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sedsep.config import Config
from sedsep.errors import UserError
from sedsep.files import digest, file_digest, locked, remove_partials, write_text
from sedsep.provenance import DONE, MODEL, RECORD, Provenance
from sedsep.recipe import COMMANDS
from sedsep.recipe.commands import function_of

if TYPE_CHECKING:
    from sedsep.corpora.clip_set import ClipSet
    from sedsep.inference.pipeline import Description

logger = logging.getLogger(__name__)


def key(kind: str, **fields: Any) -> str:
    """Users' work directories are found by these digests, so `kind` and the names of `fields` are
    part of the stored format: never rename one. A field that is `None` is left out."""
    return digest([kind, {name: _plain(each) for name, each in fields.items() if each is not None}])


def _plain(value: Any) -> Any:
    if isinstance(value, Step | TrainedModel):
        return value.key
    if isinstance(value, Config):
        # Without defaults, so that a key added by a later release does not orphan experiments.
        return value.model_dump(mode="json", exclude_defaults=True)
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


@dataclass(eq=False)
class Step:
    stage: int
    command: str
    arguments: Mapping[str, Any]
    """All but `output`, which is the step's folder."""
    root: Path
    name: str
    key: str
    needs: Sequence["Step"] = ()
    """The steps whose folders it reads."""
    provenance: Callable[[], Provenance] = lambda: Provenance({})
    sets: Sequence["ClipSet"] = ()
    """The sets that its command reads, as they were when it was planned."""
    description: "Description | None" = None
    """Of the model, if it trains one."""
    _found: Path | None = field(default=None, init=False)
    _is_current: bool = field(default=False, init=False)

    @property
    def folder(self) -> Path:
        """The same step may have been done under another name."""
        self._found = self._found or min(self.root.glob(f"*_{self.key}"), default=None)
        return self._found or self.root / f"{self.name}_{self.key}"

    @property
    def trains(self) -> bool:
        return COMMANDS[self.command].launcher == "cuda_cmd"

    @cached_property
    def upstream(self) -> list["Step"]:
        """All that it rests on, directly or not."""
        found = [step for need in self.needs for step in (*need.upstream, need)]
        return list({step.key: step for step in found}.values())

    def problem(self) -> str | None:
        """Why the folder cannot be used, if it cannot. It may outlive the stores that it read."""
        if not (self.folder / DONE).exists():
            return "is missing or unfinished"
        if self._is_current:
            return None
        if any(step.problem() for step in self.upstream if step.trains):
            return "rests on a model that is missing or outdated"
        change = self.provenance().change_since(self.folder)
        self._is_current = not change
        return change and f"is outdated: {change}"

    def require(self) -> None:
        """Fail unless this is done, naming the earliest stage that is missing."""
        if problem := self.problem():
            trainings = [step for step in self.upstream if step.trains]
            for step in sorted([*self.needs, *trainings], key=lambda step: step.stage):
                step.require()
            raise UserError(
                f"{self.folder} {problem}. Stage {self.stage} makes it: run from "
                f"--stage {self.stage} with the same options. (A change of data or configuration "
                "changes this name.)"
            )

    def mark_done(self) -> None:
        for clips in self.sets:
            if clips.has_changed():
                shutil.rmtree(self.folder)
                raise UserError(
                    f"{clips.folder} changed while this run was using it. Run it again."
                )
        write_text(self.folder / DONE, "")

    def result(self) -> Path:
        """The folder, which this process first fills if no stage has."""
        if self.problem():
            for step in self.needs:
                step.result()
            with claimed([self]) as pending:
                if pending:
                    function_of(self.command)(**self.arguments, output=self.folder)
                    self.mark_done()
        return self.folder


@dataclass(frozen=True)
class TrainedModel:
    """A model file. One that a `step` will train need not exist yet."""

    path: Path
    key: str
    description: "Description"
    step: Step | None = None

    @classmethod
    def open(cls, path: Path, network: str | None = None) -> "TrainedModel":
        """`network`, "detector" or "separator", is one that the file has to hold."""
        from sedsep.inference.pipeline import read_model_file  # torch is slow to import

        description, path = read_model_file(path, description_only=True)[1], path.absolute()
        if network and not getattr(description, network):
            raise UserError(f"{path}: holds no {network}.")
        experiment = re.fullmatch(rf".*_([0-9a-f]{{10}})/{MODEL}", path.as_posix())
        return cls(path, experiment[1] if experiment else digest(file_digest(path)), description)

    @property
    def knows_classes(self) -> bool:
        """Whether it holds a separator with a slot for each class, and scores of its own."""
        return bool((separator := self.description.separator) and separator.knows_classes)

    def open_separator(self, path: Path) -> "TrainedModel":
        """A separator to fuse with this detector."""
        separator = self.open(path, "separator")
        for name in ("classes", "sample_rate") if separator.knows_classes else ():
            if getattr(separator.description, name) != getattr(self.description, name):
                raise UserError(f"{path} and {self.path} differ in {name}. Train both on one set.")
        return separator


@contextmanager
def claimed(steps: Iterable[Step]) -> Iterator[list[Step]]:
    """Those of `steps` that are still to do, locked against other runs until the block ends."""
    pending = [step for step in {step.key: step for step in steps}.values() if step.problem()]
    for need in sorted((need for step in pending for need in step.needs), key=lambda s: s.stage):
        need.require()
    with ExitStack() as locks:
        # In one order for all runs, or two could wait for each other.
        for step in sorted(pending, key=lambda step: step.key):
            locks.enter_context(locked(step.folder))
            remove_partials(step.folder)
        pending = [step for step in pending if step.problem()]
        # A training keeps its own record, and sets outdated weights aside in place of deleting.
        for step in (step for step in pending if not step.trains):
            _clear_if_outdated(step)
        yield pending


def _clear_if_outdated(step: Step) -> None:
    provenance, folder = step.provenance(), step.folder
    if change := provenance.change_since(folder):
        logger.info("Redoing %s: %s.", folder.name, change)
        # The record goes last, so that a run that is killed here clears the rest next time.
        for path in sorted(folder.iterdir(), key=lambda path: (path.name == RECORD, path.name)):
            if path.name != ".lock":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    if not (folder / RECORD).exists():
        provenance.write(folder)
