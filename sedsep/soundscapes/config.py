"""The ranges from which scenes are drawn. A pair is `[lowest, highest]`, drawn uniformly."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sedsep.config import Config


def _as_pair(value: Any) -> Any:
    return (value, value) if isinstance(value, int | float) else value


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"write the lower end first: [{pair[1]}, {pair[0]}]")
    return pair


def _switched(value: Any) -> Any:
    """YAML's `on` and `off`, for a block of settings."""
    if isinstance(value, str):
        raise ValueError(f"expected on, off, or keys of its own, not '{value}'")
    return ({} if value else None) if isinstance(value, bool) else value


QUIETEST_LUFS = -70

T = TypeVar("T")
Switch = Annotated[T | None, BeforeValidator(_switched)]
Range = Annotated[tuple[T, T], BeforeValidator(_as_pair), AfterValidator(_ordered)]
Count = Annotated[int, Field(ge=0, le=1000)]
Decibels = Annotated[float, Field(ge=-40, le=40)]


class GeneratedRooms(Config):
    type: Literal["generated"] = "generated"
    decay: Range[Annotated[float, Field(ge=0.01, le=10)]] = (0.15, 0.7)
    """RT60 in seconds, one for each scene."""
    direct_db: Range[Decibels] = (3, 20)
    """Direct-to-reverberant ratio, one for each event."""


class RecordedRooms(Config):
    type: Literal["recorded"] = "recorded"
    folder: Path
    """Laid out as FUSS's `rir_data`: `<split>/rirs_*/`, a folder for each room."""


class Variation(Config):
    """Augmentation for a small soundbank: a source is changed each time that it is used."""

    equaliser_db: float = Field(default=8, ge=0, le=40)
    """The largest boost or cut of a random, smooth equaliser."""
    speed: Range[Annotated[float, Field(ge=0.5, le=2)]] = (0.85, 1.15)


class SceneConfig(Config):
    events: Range[Count] = (1, 4)
    """How many target events."""
    empty_share: float = Field(default=0.04, ge=0, le=1)
    """The share of clips that have no target event, whatever `events` says."""
    interferers: Range[Count] = (0, 2)
    repeat_classes: bool = True
    """If not, a class comes twice in a scene only when there are too few classes."""
    snr: Range[Decibels] = (3, 27)
    pitch: Range[Annotated[float, Field(ge=-12, le=12)]] = (-2, 2)
    """Semitones."""
    ref_db: float = Field(default=-50, le=-10)
    """The background's loudness in LUFS."""
    ref_db_spread: float = Field(default=8, ge=0)
    """Each scene's `ref_db` lies up to this far either side."""
    reverb: Switch[GeneratedRooms | RecordedRooms] = GeneratedRooms()
    variation: Switch[Variation] = None

    @model_validator(mode="after")
    def _above_quantisation(self) -> Self:
        if (quietest := self.ref_db - self.ref_db_spread + min(self.snr[0], 0)) < QUIETEST_LUFS:
            raise ValueError(
                f"a source could be at {quietest:g} LUFS, too near the noise of 16-bit audio: "
                f"raise ref_db by {QUIETEST_LUFS - quietest:g}, or narrow ref_db_spread or snr"
            )
        return self
