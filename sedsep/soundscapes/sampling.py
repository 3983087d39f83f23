"""Drawing scenes from a soundbank's table. No audio is read."""

import hashlib
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd

from sedsep.audio.files import find_audio
from sedsep.errors import UserError
from sedsep.soundscapes.config import GeneratedRooms, RecordedRooms, SceneConfig, Variation
from sedsep.soundscapes.scene import SHORTEST_EVENT_MS, Noise, Role, Room, Scene, Sound, Source

EQUALISER_POINTS = 7
SHORTEST_EXCERPT = 0.2  # of the clip


def seeded(*keys: object) -> np.random.Generator:
    """A generator that depends on `keys` alone, in any process."""
    digest = hashlib.sha256("\0".join(map(str, keys)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))


@dataclass(frozen=True)
class Pool:
    """The sounds and rooms from which the scenes of one set are drawn."""

    config: SceneConfig
    classes: dict[Role, list[tuple[str, list[Sound]]]]
    rooms: list[Path]

    @classmethod
    def of(cls, soundbank: pd.DataFrame, split: str, config: SceneConfig) -> "Pool":
        classes: dict[Role, list] = {"foreground": [], "background": [], "interference": []}
        rows = soundbank[soundbank["split"] == split].sort_values("path")
        for (role, label), files in rows.groupby(["role", "label"]):
            # Only a soundbank with trimmed files has the column `start`.
            starts = files.get("start", repeat(0.0))
            sounds = list(map(Sound, map(str, files["path"]), files["duration"], starts))
            classes[role].append((label, sounds))
        if not classes["foreground"]:
            raise UserError(
                f"The soundbank has no foreground sound for its {split} split. "
                "A class needs three different files to be in train, validation and eval."
            )
        rooms = []
        if isinstance(config.reverb, RecordedRooms):
            folder = config.reverb.folder.absolute() / split
            if not (rooms := sorted(folder.glob("rirs_*/"))):
                raise UserError(f"{folder}: no rirs_* folders. Is it inside FUSS's rir_data?")
        return cls(config, classes, rooms)


def sample_scene(name: str, pool: Pool, sample_rate: int, duration: float, seed: int) -> Scene:
    """The scene of this name and seed: classes are equally likely, as are a class's files."""
    config, rng = pool.config, seeded(seed, name)
    targets = 0 if rng.random() < config.empty_share else draw_count(config.events, rng)
    counts: dict[Role, int] = {
        "foreground": targets,
        "interference": draw_count(config.interferers, rng),
    }
    events = [
        _place(_vary(source, config, rng), duration, config, rng)
        for role, count in counts.items()
        for source in _choose(pool, role, count, rng)
    ]
    sources = [_background(pool, duration, rng), *sorted(events, key=lambda event: event.onset)]
    if isinstance(config.reverb, GeneratedRooms):
        sources = _in_generated_room(sources, config.reverb, rng)
    elif pool.rooms:
        sources = _in_recorded_room(sources, pool.rooms[rng.integers(len(pool.rooms))], rng)
    ref_db = config.ref_db + config.ref_db_spread * rng.uniform(-1, 1)
    return Scene(name, sample_rate, duration, ref_db, tuple(sources), int(rng.integers(2**63)))


def draw_count(bounds: tuple[int, int], rng: np.random.Generator) -> int:
    return int(rng.integers(*bounds, endpoint=True))


def _choose(pool: Pool, role: Role, count: int, rng: np.random.Generator) -> list[Source]:
    """Draw `count` whole sounds, which have no place in the clip yet."""
    if not (classes := pool.classes[role]):
        return []
    with_repeats = pool.config.repeat_classes or count > len(classes)
    sources = []
    for index in rng.choice(len(classes), count, replace=with_repeats):
        label, sounds = classes[index]
        sound = sounds[rng.integers(len(sounds))]
        sources.append(Source(sound, role, label, 0.0, sound.duration))
    return sources


def draw_variation(
    variation: Variation | None, rng: np.random.Generator
) -> tuple[float, tuple[float, ...]]:
    """A speed, and the gains of an equaliser if there is to be one."""
    if not variation:
        return 1.0, ()
    speed = rng.uniform(*variation.speed)
    gains = variation.equaliser_db * rng.uniform(-1, 1, EQUALISER_POINTS)
    return speed, tuple(gains.tolist()) if variation.equaliser_db else ()


def _vary(source: Source, config: SceneConfig, rng: np.random.Generator) -> Source:
    speed, equaliser = draw_variation(config.variation, rng)
    return replace(source, duration=source.duration / speed, speed=speed, equaliser=equaliser)


def _background(pool: Pool, clip: float, rng: np.random.Generator) -> Source:
    if not (chosen := _choose(pool, "background", 1, rng)):
        return Source(Noise(rng.uniform(0, 2)), "background", "noise", 0.0, clip)
    source = _vary(chosen[0], pool.config, rng)
    spare = source.duration - clip
    if spare < 0:
        # Scaper can loop a file only from its beginning, so plain scenes do the same.
        spare = source.duration if pool.config.variation else 0
    return replace(source, duration=clip, start=rng.uniform(0, spare) * source.speed)


def _place(source: Source, clip: float, config: SceneConfig, rng: np.random.Generator) -> Source:
    """Put an event where it fits whole. If it is longer than the clip, take an excerpt."""
    assert isinstance(source.sound, Sound)
    # DESED marks the folders of sounds that were recorded without their onset or their offset.
    folder = Path(source.sound.path).parent.name
    no_onset, no_offset = "_nOn" in folder, "_nOff" in folder
    duration = source.duration
    if no_onset and no_offset:
        duration = clip
    elif duration > clip:
        duration = clip * rng.uniform(SHORTEST_EXCERPT, 1)
    # Its onset in the clip and its start in the file, each as a share of the latest possible.
    delayed, skipped = rng.random(), rng.random()
    if no_onset != no_offset:
        delayed, skipped = float(no_offset), float(no_onset)
    return replace(
        source,
        onset=delayed * latest_onset(duration, clip),
        duration=duration,
        start=skipped * max(source.duration - duration, 0) * source.speed,
        snr=rng.uniform(*config.snr),
        pitch=rng.uniform(*config.pitch),
    )


def latest_onset(duration: float, clip: float) -> float:
    """The last onset at which an event and its label still fit into the clip."""
    return max(clip - max(duration, SHORTEST_EVENT_MS / 1000), 0)


def _in_generated_room(
    sources: list[Source], rooms: GeneratedRooms, rng: np.random.Generator
) -> list[Source]:
    """The background stays as it is: it is diffuse already."""
    background, *events = sources
    decay = rng.uniform(*rooms.decay)
    placed = [replace(event, room=Room(decay, rng.uniform(*rooms.direct_db))) for event in events]
    return [background, *placed]


def _in_recorded_room(sources: list[Source], room: Path, rng: np.random.Generator) -> list[Source]:
    """Give each source one of the room's responses. They repeat only if there are too few."""
    files = find_audio(room, quiet=True)
    placed = []
    for kind, group in (("background", sources[:1]), ("foreground", sources[1:])):
        paths = [path for path in files if kind in str(path.relative_to(room))]
        if not paths:
            raise UserError(f"{room}: no response has '{kind}' in its name, as those of FUSS do.")
        order = np.resize(rng.permutation(len(paths)), len(group))
        placed += [replace(s, room=str(paths[i])) for s, i in zip(group, order, strict=True)]
    return placed
