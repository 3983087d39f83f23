"""Separation tasks as data: which stems each of a separator's output slots should hold."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from pydantic import Field, model_validator

from sedsep.config import Config
from sedsep.corpora.kinds import StemRole

ROLES: tuple[StemRole, ...] = get_args(StemRole)

MAX_PERMUTED_SLOTS = 12


class Group(Config):
    """Consecutive output slots, whose targets are the stems with the roles in `takes`."""

    takes: tuple[StemRole, ...] = Field(min_length=1)
    by: Literal["sum", "stem", "class"] = "sum"
    """`sum`: one slot for their sum. `stem`: `slots` slots, a stem each in any order (permutation-
    invariant training). `class`: a slot for each class."""
    slots: int = Field(default=1, ge=1, le=MAX_PERMUTED_SLOTS)
    kept: bool = False
    """Whether these slots are passed to the detector."""

    @model_validator(mode="after")
    def _is_consistent(self) -> "Group":
        if self.slots > 1 and self.by != "stem":
            raise ValueError("`slots` goes with `by: stem`")
        if self.by == "class" and self.takes != ("foreground",):
            raise ValueError("only foreground stems have a class")
        return self


class Slots:
    """The groups of a task, laid out over a separator's outputs."""

    def __init__(self, groups: Sequence[Group], classes: Sequence[str]) -> None:
        self.classes = list(classes)
        self.groups: list[tuple[Group, range]] = []
        self.count = 0
        for group in groups:
            size = len(classes) if group.by == "class" else group.slots
            self.groups.append((group, range(self.count, self.count + size)))
            self.count += size
        self.permuted = [span for group, span in self.groups if group.slots > 1]
        self.kept = [slot for group, span in self.groups if group.kept for slot in span]
        self.of_classes = next((span for group, span in self.groups if group.by == "class"), None)
        """The slot of each class, if the task has such slots."""

    @property
    def tells_roles_apart(self) -> bool:
        return len(self.groups) > 1

    def holding(self, role: str) -> range:
        return next(span for group, span in self.groups if role in group.takes)

    def place(self, stems: Iterable[tuple[str, str]]) -> list[int]:
        """The slot for each (role, label) of one clip. Surplus stems share slots, in turn."""
        placed: list[int] = []
        for role, label in stems:
            group, span = next(pair for pair in self.groups if role in pair[0].takes)
            earlier = sum(slot in span for slot in placed)
            index = self.classes.index(label) if group.by == "class" else earlier % len(span)
            placed.append(span[index])
        return placed
