"""Dynamic mixing: new soundscapes for every training step. Its key in YAML is `fresh`.

Pitch shifts, speed changes, equalisers and reverberation cost far more than mixing does. So the
renderer applies them to a stock of sources, which is kept on the device and replaced from time to
time. Each step only positions, scales and sums sources from that stock. While a GPU trains, spare
cores render the next stocks.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from torch import Tensor

from sedsep.config import Config
from sedsep.soundscapes.config import SceneConfig
from sedsep.soundscapes.sampling import Pool, latest_onset, sample_scene, seeded
from sedsep.soundscapes.scene import Event, Scene, Source
from sedsep.soundscapes.sounds import SoundCache
from sedsep.training import distributed
from sedsep.training.devices import spare_cores, to_device

STOCK_SAMPLES = 20_480_000
STOCK_SCENES = (8, 128)
MAX_STOCKS_AHEAD = 2
"""Each takes a core while it is rendered, and then some 150 MB of the device's memory."""

Part = tuple[int, Tensor, float]
"""A sound's first sample in the clip, its audio and its gain."""
Contents = str | list[Event]
"""What a part holds: the class of an isolated event, or else its events in the clip, if any."""


class DynamicMixingConfig(Config):
    scene: SceneConfig = SceneConfig()
    """Keys left out are taken from the training set's scene."""
    reuse: PositiveInt = 8
    """How many soundscapes a rendered source is used in, on average, before it is replaced."""
    replaces_weak: bool = False
    """Whether to leave out the weak and unlabelled sets that were mixed from the same soundbank.
    They hold the same sounds, with fewer labels."""


class Mixture(Protocol):
    """A clip that has been drawn, but not yet summed."""

    @property
    def parts(self) -> list[Part]: ...

    @property
    def contents(self) -> list[Contents]: ...

    @property
    def events(self) -> list[Event]: ...


M = TypeVar("M", bound=Mixture)
S = TypeVar("S")


class Mixer(ABC, Generic[M, S]):
    """A batch depends only on the seed and the step, so resuming is exact."""

    share = 1.0
    """The share of a batch's strongly labelled clips that it supplies."""

    def __init__(
        self, sample_rate: int, clip_seconds: float, reuse: int, seed: int, device: torch.device
    ) -> None:
        self.sample_rate, self.clip_seconds = sample_rate, clip_seconds
        self.samples = round(sample_rate * clip_seconds)
        self.reuse, self.seed, self.device = reuse, seed, device
        self._size = int(np.clip(STOCK_SAMPLES // self.samples, *STOCK_SCENES))
        self._stock: S | None = None
        self._generation = -1
        self._stocks_ahead = min(spare_cores(device), MAX_STOCKS_AHEAD)
        self._renderers = ThreadPoolExecutor(MAX_STOCKS_AHEAD)
        self._upcoming: dict[int, Future[S]] = {}

    def draw(self, step: int, clips: int) -> list[M]:
        generation = step * clips // (self._size * self.reuse)
        if self._stock is None or generation != self._generation:
            self._stock = None  # This frees its memory for the next one.
            self._stock, self._generation = self._obtain_stock(generation), generation
        return self._draw(self._stock, clips, seeded(self.seed, "fresh", step, distributed.rank()))

    def mix(self, mixtures: Sequence[M]) -> Tensor:
        """`[clip, sample]`."""
        mixed = torch.zeros(len(mixtures), self.samples, device=self.device)
        for clip, mixture in zip(mixed, mixtures, strict=True):
            for first, audio, gain in mixture.parts:
                audible = audio[: self.samples - first]
                clip[first : first + len(audible)].add_(audible, alpha=gain)
        return mixed

    def _obtain_stock(self, generation: int) -> S:
        """Also starts to render the stocks that follow it, if there are spare cores."""
        begun = self._upcoming
        self._upcoming = {
            later: begun.get(later) or self._renderers.submit(self._render_stock, later)
            for later in range(generation + 1, generation + 1 + self._stocks_ahead)
        }
        return begun[generation].result() if generation in begun else self._render_stock(generation)

    @abstractmethod
    def _render_stock(self, generation: int) -> S:
        """A stock that depends only on the seed, the rank and `generation`.

        It may run in other threads, so it must leave the mixer as it is.
        """

    @abstractmethod
    def _draw(self, stock: S, clips: int, random: np.random.Generator) -> list[M]: ...


class RenderedSource(NamedTuple):
    source: Source
    audio: Tensor
    loudness: float
    """In LUFS."""


class Soundscape(NamedTuple):
    scene: Scene
    parts: list[Part]
    """One for each source of the scene."""

    @property
    def contents(self) -> list[Contents]:
        return [each.label if each.role == "foreground" else [] for each in self.scene.sources]

    @property
    def events(self) -> list[Event]:
        return self.scene.events


class SourceStock(NamedTuple):
    scenes: list[Scene]
    sources: dict[tuple[str, str], list[RenderedSource]]
    """Those of all the scenes, by role and label."""


class DynamicMixer(Mixer[Soundscape, SourceStock]):
    """Mixes a soundbank's isolated sounds. For labelled recordings, see `remixing`."""

    def __init__(
        self,
        soundbank: pd.DataFrame,
        config: DynamicMixingConfig,
        sample_rate: int,
        clip_seconds: float,
        seed: int,
        device: torch.device,
        share: float = 1.0,
    ) -> None:
        super().__init__(sample_rate, clip_seconds, config.reuse, seed, device)
        self.share = share
        self.pool, self._sounds = Pool.of(soundbank, "train", config.scene), SoundCache()

    def _draw(
        self, stock: SourceStock, clips: int, random: np.random.Generator
    ) -> list[Soundscape]:
        chosen = random.integers(len(stock.scenes), size=clips)
        return [self._vary(stock.scenes[index], stock, random) for index in chosen]

    def _render_stock(self, generation: int) -> SourceStock:
        from sedsep.soundscapes.render import render  # numba is slow to import

        names = [f"fresh_{generation}_{distributed.rank()}_{index}" for index in range(self._size)]
        shape = self.sample_rate, self.clip_seconds
        scenes = [sample_scene(name, self.pool, *shape, self.seed) for name in names]
        stock = SourceStock(scenes, defaultdict(list))
        for scene in scenes:
            parts = render(scene, self._sounds).parts
            for source, (_, audio) in zip(scene.sources, parts, strict=True):
                rendered = RenderedSource(
                    source, to_device(audio, self.device), scene.ref_db + source.snr
                )
                stock.sources[source.role, source.label].append(rendered)
        return stock

    def _vary(self, scene: Scene, stock: SourceStock, random: np.random.Generator) -> Soundscape:
        """A soundscape with the classes of `scene`, but random sources, onsets and levels."""
        sources, parts = [], []
        for original in scene.sources:
            candidates = stock.sources[original.role, original.label]
            source, audio, loudness = candidates[random.integers(len(candidates))]
            if source.role != "background":
                snr = random.uniform(*self.pool.config.snr)
                source = replace(source, onset=self._onset(source, random), snr=snr)
            gain = 10 ** ((scene.ref_db + source.snr - loudness) / 20)
            sources.append(source)
            parts.append((int(source.onset * self.sample_rate), audio, gain))
        return Soundscape(replace(scene, sources=tuple(sources)), parts)

    def _onset(self, source: Source, random: np.random.Generator) -> float:
        """A sound that was recorded without its onset or its offset stays at the clip's edge."""
        latest = latest_onset(source.duration, self.clip_seconds)
        return source.onset if source.onset in (0, latest) else random.uniform(0, latest)
