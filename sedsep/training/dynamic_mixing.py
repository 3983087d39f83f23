"""Dynamic mixing: new soundscapes for every training step. Its key in YAML is `fresh`.

Pitch shifts, speed changes, equalisers and reverberation cost far more than mixing does. So the
renderer applies them to a stock of sources, which is kept on the device and replaced from time to
time. Each step only positions, scales and sums sources from that stock.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveInt
from torch import Tensor

from sedsep.config import Config
from sedsep.soundscapes.config import SceneConfig
from sedsep.soundscapes.sampling import Pool, latest_onset, sample_scene, seeded
from sedsep.soundscapes.scene import Scene, Source
from sedsep.soundscapes.sounds import SoundCache
from sedsep.training import distributed
from sedsep.training.devices import to_device

STOCK_SAMPLES = 20_480_000
STOCK_SCENES = (8, 128)


class DynamicMixingConfig(Config):
    scene: SceneConfig = SceneConfig()
    """Keys left out are taken from the training set's scene."""
    reuse: PositiveInt = 8
    """How many soundscapes a rendered source is used in, on average, before it is replaced."""


class RenderedSource(NamedTuple):
    source: Source
    audio: Tensor
    loudness: float
    """In LUFS."""


class Soundscape(NamedTuple):
    scene: Scene
    parts: list[tuple[int, Tensor, float]]
    """For each source of the scene: its first sample in the clip, its audio and its gain."""


class DynamicMixer:
    """A batch depends only on the seed and the step, so resuming is exact."""

    def __init__(
        self,
        soundbank: pd.DataFrame,
        config: DynamicMixingConfig,
        sample_rate: int,
        clip_seconds: float,
        seed: int,
        device: torch.device,
    ) -> None:
        self.pool, self.reuse = Pool.of(soundbank, "train", config.scene), config.reuse
        self.sample_rate, self.clip_seconds = sample_rate, clip_seconds
        self.samples = round(sample_rate * clip_seconds)
        self.seed, self.device = seed, device
        self._size = int(np.clip(STOCK_SAMPLES // self.samples, *STOCK_SCENES))
        self._sounds, self._generation = SoundCache(), -1
        self._scenes: list[Scene] = []
        self._stock: dict[tuple[str, str], list[RenderedSource]] = {}

    def draw(self, step: int, clips: int) -> list[Soundscape]:
        if (generation := step * clips // (self._size * self.reuse)) != self._generation:
            self._restock(generation)
        random = seeded(self.seed, "fresh", step, distributed.rank())
        return [
            self._vary(self._scenes[i], random) for i in random.integers(self._size, size=clips)
        ]

    def mix(self, soundscapes: Sequence[Soundscape]) -> Tensor:
        """`[clip, sample]`."""
        mixed = torch.zeros(len(soundscapes), self.samples, device=self.device)
        for clip, (_, parts) in zip(mixed, soundscapes, strict=True):
            for first, audio, gain in parts:
                audible = audio[: self.samples - first]
                clip[first : first + len(audible)].add_(audible, alpha=gain)
        return mixed

    def _restock(self, generation: int) -> None:
        from sedsep.soundscapes.render import render  # numba is slow to import

        names = [f"fresh_{generation}_{distributed.rank()}_{index}" for index in range(self._size)]
        shape = self.sample_rate, self.clip_seconds
        self._scenes = [sample_scene(name, self.pool, *shape, self.seed) for name in names]
        self._stock, self._generation = defaultdict(list), generation
        for scene in self._scenes:
            parts = render(scene, self._sounds).parts
            for source, (_, audio) in zip(scene.sources, parts, strict=True):
                rendered = RenderedSource(
                    source, to_device(audio, self.device), scene.ref_db + source.snr
                )
                self._stock[source.role, source.label].append(rendered)

    def _vary(self, scene: Scene, random: np.random.Generator) -> Soundscape:
        """A soundscape with the classes of `scene`, but random sources, onsets and levels."""
        sources, parts = [], []
        for original in scene.sources:
            candidates = self._stock[original.role, original.label]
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
