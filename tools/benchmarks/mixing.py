"""The same ten-second scenes, with pitch shift and reverberation, through Scaper and sedsep."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jams
import scaper

from sedsep.corpora.mini.sounds import SAMPLE_RATE, write_soundbank
from sedsep.files import write_json
from sedsep.soundscapes.config import SceneConfig
from sedsep.soundscapes.jams import to_jams
from sedsep.soundscapes.render import render
from sedsep.soundscapes.sampling import Pool, sample_scene
from sedsep.soundscapes.sounds import SoundCache

SCENES = 100
DESED_REVERB = 0.1


def mix() -> tuple[float, float]:
    """CPU seconds of sedsep and of Scaper, from source files to mixtures and stems in memory."""
    with tempfile.TemporaryDirectory() as folder:
        pool = Pool.of(write_soundbank(Path(folder), seed=0), "train", SceneConfig())
        scenes = [sample_scene(str(index), pool, SAMPLE_RATE, 10.0, 0) for index in range(SCENES)]
        paths = [f"{folder}/{scene.name}.jams" for scene in scenes]
        for scene, path in zip(scenes, paths, strict=True):
            document = to_jams(scene)
            document["annotations"][0]["sandbox"]["scaper"]["reverb"] = DESED_REVERB
            write_json(Path(path), document)
        render(scenes[0])
        scaper.generate_from_jams(paths[0])
        sounds = SoundCache()
        ours = _cpu_seconds(lambda scene: render(scene, sounds).stems, scenes)
        # Parsing JAMS is no part of mixing, so Scaper is not charged for it.
        return ours, _cpu_seconds(scaper.generate_from_jams, paths) - _cpu_seconds(jams.load, paths)


def _cpu_seconds(work: Callable, items: list) -> float:
    began = time.process_time()
    for item in items:
        work(item)
    return time.process_time() - began
