"""What a report is made from: the systems that were trained, and the sets that test them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.kinds import CROWDED_SET
from sedsep.fusion.tuning import ScoredSet, TunedParameters
from sedsep.inference.pipeline import Description
from sedsep.scoring.criteria import DCASE, Criteria
from sedsep.separation.mixtures import Stems


@dataclass(frozen=True)
class DetectionSystem:
    """A detector, with or without separation, trained with one seed."""

    name: str
    seed: int
    integration: str | None
    experiment: Path
    """The folder of its model file."""
    description: Description
    tuned: TunedParameters
    scored: Callable[[ClipSet], ScoredSet]
    sources: Callable[[ClipSet], Path] | None
    """Gives the store of a set's separated sources."""

    @property
    def untuned(self) -> TunedParameters:
        return TunedParameters.untuned(len(self.description.classes), self.integration)


@dataclass(frozen=True)
class SeparationTest:
    """One separator on one set."""

    name: str
    clips: ClipSet
    experiment: Path
    description: Description
    references: Stems | None
    estimates: Path
    """The store of the separated sources. Without `references`, that of each class's scores."""


@dataclass(frozen=True)
class Study:
    title: str
    corpus: str
    test_sets: Sequence[ClipSet]
    """Those for detection."""
    tuning_set: str | None
    systems: Sequence[DetectionSystem]
    separations: Sequence[SeparationTest]
    command: str
    """What repeats the study."""
    criteria: Criteria = DCASE
    bounds: Sequence[tuple[str, DetectionSystem]] = ()
    """The name of a test set, and a detector that hears its true stems."""
    confirmations: Mapping[str, dict | None] = field(default_factory=dict)
    """The official scorers' check of the headline set, by system."""
    seeds: str = ""
    recipe: str = ""
    """Its configuration, as YAML."""
    is_table: bool = False
    """Whether it is one of the papers' tables, which show untuned systems too."""
    sweep: bool = False
    """Whether to plot late fusion's scores over p and q."""

    @property
    def headline_set(self) -> str | None:
        clips = headline_set(self.test_sets)
        return clips.name if clips else None

    @cached_property
    def seeds_by_system(self) -> dict[str, list[DetectionSystem]]:
        groups: dict[str, list[DetectionSystem]] = {}
        for system in self.systems:
            groups.setdefault(system.name, []).append(system)
        return groups

    def other_uses(self, clips: ClipSet) -> list[str]:
        """What a test set has helped to decide."""
        is_validation = "validation" in clips.data.info.uses
        return ["validation"] * is_validation + ["tuning"] * (clips.name == self.tuning_set)


def headline_set(test_sets: Sequence[ClipSet]) -> ClipSet | None:
    """The test set to quote: if there is one, a set that decided nothing."""
    return min(
        test_sets,
        key=lambda clips: (len(clips.data.info.uses), clips.name == CROWDED_SET),
        default=None,
    )
