"""The keys under `scoring` in a recipe's `conf/recipe.yaml`."""

from pydantic import Field, NonNegativeFloat, field_validator

from sedsep.config import Config
from sedsep.scoring.collar import Collar, Match
from sedsep.scoring.criteria import DCASE, HEADLINE_CHOICES, SHORTEST_GRID_SECONDS, Criteria
from sedsep.scoring.goals import Goal


class ScoringConfig(Config):
    """Times are in seconds. `sedsep score` has options of the same names."""

    collar: NonNegativeFloat = DCASE.collar.seconds
    offset_fraction: NonNegativeFloat = DCASE.collar.offset_fraction
    match: Match = DCASE.collar.match
    segment: float = Field(default=DCASE.segment_seconds, ge=SHORTEST_GRID_SECONDS)
    frame: float = Field(default=DCASE.frame_seconds, ge=SHORTEST_GRID_SECONDS)
    headline: tuple[str, ...] = Field(default=DCASE.headline, min_length=1)
    goal: Goal | None = None
    """The operating point that tuning gives the model. By default, the best for F1."""

    @field_validator("headline")
    @classmethod
    def _check_metrics(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        for key in keys:
            if key not in HEADLINE_CHOICES:
                raise ValueError(f"'{key}' is not one of {', '.join(HEADLINE_CHOICES)}")
        return tuple(dict.fromkeys(keys))

    @property
    def criteria(self) -> Criteria:
        collar = Collar(self.collar, self.offset_fraction, self.match)
        return Criteria(collar, self.segment, frame_seconds=self.frame, headline=self.headline)

    def for_validation(self) -> "ScoringConfig":
        """Only the keys that can change which weights training keeps."""
        return ScoringConfig(
            collar=self.collar, offset_fraction=self.offset_fraction, match=self.match
        )
