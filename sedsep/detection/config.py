"""The keys of a detector's YAML file."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    SerializeAsAny,
    model_validator,
)

from sedsep.config import Config
from sedsep.detection.augmentation import AugmentationConfig
from sedsep.detection.encoders import BaseEncoderSettings
from sedsep.detection.heads import HeadSettings, rnn
from sedsep.detection.scaling import COMPRESSOR_THRESHOLD_DB, Scaling
from sedsep.features.logmel import LogMelConfig
from sedsep.features.pretrained import PretrainedConfig
from sedsep.limits import MAX_BATCH_CLIPS
from sedsep.network_settings import chosen_from
from sedsep.scoring.config import ScoringConfig
from sedsep.soundscapes.config import Switch
from sedsep.training.dynamic_mixing import DynamicMixingConfig
from sedsep.training.remixing import RemixConfig
from sedsep.training.schedule import Fraction, TrainingConfig

Criterion = Literal[
    "collar_f1",
    "intersection_f1",
    "psds_2020",
    "psds1",
    "psds2",
    "weak_f1",
    "tuned_collar_f1",
    "frame_map",
]


class BatchConfig(Config):
    """Clips in a batch, for each kind of label. Kinds that the data lacks are skipped."""

    strong: int = Field(gt=0, le=MAX_BATCH_CLIPS)
    weak: int = Field(gt=0, le=MAX_BATCH_CLIPS)
    unlabelled: int = Field(ge=0, le=MAX_BATCH_CLIPS)


class TeacherConfig(Config):
    decay: Fraction = 0.999
    consistency: NonNegativeFloat = 2.0
    """Weight of the consistency loss between student and teacher."""
    ramp: Fraction = 0.25
    """The fraction of training over which that weight ramps up."""
    mixed_clips: bool = True
    """Whether the consistency loss covers the strongly labelled clips under dynamic mixing. Few
    are heard twice, so they gain little from it, and leaving them out saves the teacher's pass."""


class FineTuningConfig(Config):
    """Fine-tuning on separated sources: its steps and learning rate, as fractions of `training`."""

    steps_share: float = Field(default=0.15, gt=0, le=1)
    rate_share: float = Field(default=0.4, gt=0, le=1)

    def schedule(self, first: TrainingConfig, steps_per_epoch: int) -> TrainingConfig:
        steps = math.ceil(self.steps_share * first.steps(steps_per_epoch))
        return TrainingConfig(
            epochs=1,
            min_steps=steps,
            max_steps=steps,
            validations=1,
            learning_rate=self.rate_share * first.learning_rate,
            warmup=0.04,
            decay="linear",
            **first.model_dump(include={"optimizer", "weight_decay", "max_gradient_norm"}),
        )


class DetectorConfig(Config):
    NETWORK_KEYS: ClassVar[tuple[str, ...]] = (
        *("features", "scaling", "compress_above_db"),
        *("encoder", "pretrained", "head", "members"),
    )
    """The keys that decide what the weights compute. A model to start from sets them."""

    features: LogMelConfig = LogMelConfig()
    scaling: Scaling = "level"
    compress_above_db: NonNegativeFloat = COMPRESSOR_THRESHOLD_DB
    """With `scaling: background`, frames that rise further than this are compressed. A low value
    flattens the attack and decay by which impacts are told apart."""
    encoder: Annotated[SerializeAsAny[BaseEncoderSettings], chosen_from(BaseEncoderSettings)]
    pretrained: Switch[PretrainedConfig] = None
    """A frozen pretrained model, whose embeddings the detector learns from too."""
    head: Annotated[SerializeAsAny[HeadSettings], chosen_from(HeadSettings, "rnn")] = rnn.Settings()
    members: int = Field(default=1, ge=1, le=32)
    """The size of the ensemble: networks that train together, and whose scores are averaged."""
    initialisation: Literal["default", "dcase2020"] = "default"
    round_offsets_up: bool = True
    """Whether the frame in which an event ends is labelled as active."""
    partial_frames: bool = False
    """Whether a frame's target is instead the share of it that an event covers. The scores then
    tell where in a frame an event starts and ends."""
    one_at_a_time: bool = False
    """Whether the classes never overlap, so that tuning may decode them one at a time."""
    batch: BatchConfig
    fresh: Switch[DynamicMixingConfig] = None
    """Dynamic mixing: new strongly labelled clips for every step, if the corpus is a soundbank."""
    remix: Switch[RemixConfig] = None
    """Dynamic mixing from the strongly labelled training clips, where there is no soundbank."""
    weak_weight: NonNegativeFloat = 1.0
    """Weight of the weak loss, relative to the strong loss. With few weak clips, keep it low."""
    augmentation: AugmentationConfig = AugmentationConfig()
    teacher: TeacherConfig = TeacherConfig()
    keep: Literal["student", "teacher"] = "student"
    select_by: tuple[Criterion, ...] = Field(default=("collar_f1",), min_length=1)
    """Validation metrics. Training keeps the weights for which their sum is highest."""
    scoring: ScoringConfig = ScoringConfig()
    """Validation's collar. In a recipe, `scoring` in `conf/recipe.yaml` sets it."""
    training: TrainingConfig
    fine_tuning: FineTuningConfig | None = None

    @model_validator(mode="after")
    def _pooling_divides_bands(self) -> "DetectorConfig":
        if self.features.mels % self.encoder.frequency_pooling:
            raise ValueError(
                f"features.mels must be a multiple of {self.encoder.frequency_pooling}, "
                "the factor by which the encoder pools frequency"
            )
        return self

    def frames(self, samples: int) -> int:
        """How many frames the detector scores in a clip."""
        spectra = (samples - self.features.window % 2) // self.features.hop + 1
        return spectra // self.encoder.time_pooling

    @property
    def scores_embeddings_apart(self) -> bool:
        """YAMNet's embeddings get a network of their own. Others are added to the encoder's."""
        return bool(self.pretrained and self.pretrained.is_yamnet)

    @property
    def frame_samples(self) -> int:
        return self.features.hop * self.encoder.time_pooling

    def frame_seconds(self, sample_rate: int) -> float:
        return self.frame_samples / sample_rate
