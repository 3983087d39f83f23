"""The keys of a separator's YAML file."""

from typing import Annotated, ClassVar

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from sedsep.config import Config
from sedsep.corpora.kinds import Family
from sedsep.limits import MAX_BATCH_CLIPS, MAX_CLIP_SECONDS
from sedsep.network_settings import chosen_from
from sedsep.separation.networks import BaseNetworkSettings, ClassMaskSettings
from sedsep.separation.slots import ROLES, Group
from sedsep.separation.stft import StftConfig
from sedsep.soundscapes.config import Switch
from sedsep.training.dynamic_mixing import DynamicMixingConfig
from sedsep.training.remixing import RemixConfig
from sedsep.training.schedule import Fraction, TrainingConfig

BY_CLASS = (
    Group(takes=("foreground",), by="class", kept=True),
    Group(takes=("background", "other")),
)
"""The task of a separator that knows the classes."""


class BatchConfig(Config):
    clips: int = Field(gt=0, le=MAX_BATCH_CLIPS)
    seconds: float | None = Field(default=None, gt=0, le=MAX_CLIP_SECONDS)
    """Train on excerpts of this length; by default on whole clips."""
    remix: bool = False
    """Dynamic mixing: every example is a new mixture of stems from different clips."""
    gain_db: NonNegativeFloat = 0.0
    """Each stem gets a random gain of up to plus or minus this much."""


class LossConfig(Config):
    inactive_from: Fraction = 0.0
    """The fraction of training after which the loss on unused slots, and mixtures of one source,
    are included. With them from the start, a short run sends everything to one slot."""
    inactive_weight: NonNegativeFloat = 1.0


class SeparatorConfig(Config):
    NETWORK_KEYS: ClassVar[tuple[str, ...]] = ("task", "stft", "compression", "network")
    """The keys that decide what the weights compute. A model to start from sets them."""

    data: Family = "dry"
    """The family of sets to train on."""
    task: tuple[Group, ...] = (Group(takes=ROLES, by="stem", slots=4, kept=True),)
    stft: StftConfig = StftConfig()
    compression: PositiveFloat | None = None
    """If set, the network's input magnitudes are divided by their mean and raised to this power."""
    network: Annotated[SerializeAsAny[BaseNetworkSettings], chosen_from(BaseNetworkSettings)]
    batch: BatchConfig
    loss: LossConfig = LossConfig()
    fresh: Switch[DynamicMixingConfig] = None
    """Dynamic mixing from the soundbank, for a separator that knows the classes."""
    remix: Switch[RemixConfig] = None
    """Likewise from the strongly labelled training clips, where there is no soundbank."""
    training: TrainingConfig

    @property
    def knows_classes(self) -> bool:
        return isinstance(self.network, ClassMaskSettings)

    @field_validator("task")
    @classmethod
    def _covers_each_role_once(cls, task: tuple[Group, ...]) -> tuple[Group, ...]:
        if sorted(role for group in task for role in group.takes) != sorted(ROLES):
            raise ValueError(f"the groups must take each of {', '.join(ROLES)} once")
        if not any(group.kept for group in task):
            raise ValueError("at least one group must be `kept`")
        return task

    @model_validator(mode="after")
    def _keys_suit_the_network(self) -> "SeparatorConfig":
        name = f"the network `{self.network.type}`"
        if self.knows_classes:
            if self.task != BY_CLASS:
                raise ValueError(f"{name} needs the `task` of conf/separator/named.yaml")
            if self.compression or self.batch.seconds or self.loss != LossConfig():
                raise ValueError(f"{name} takes no `compression`, `batch.seconds` or `loss`")
        elif self.fresh or self.remix:
            raise ValueError(f"{name} trains on stems, so it takes no `fresh` or `remix`")
        elif self.batch.remix and len(self.task) > 1:
            raise ValueError("`batch.remix` swaps stems freely, so the task must have one group")
        return self
