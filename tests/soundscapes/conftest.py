import zlib

import numpy as np
import pytest
import soundfile

from sedsep.corpora.mini.sounds import write_soundbank
from sedsep.soundscapes.config import SceneConfig
from sedsep.soundscapes.sampling import Pool, sample_scene


@pytest.fixture(scope="session")
def soundbank(tmp_path_factory):
    return write_soundbank(tmp_path_factory.mktemp("sound bank"), seed=0)


@pytest.fixture
def draw(soundbank):
    def draw(count, rate=16000, seconds=10.0, table=soundbank, **settings):
        pool = Pool.of(table, "train", SceneConfig(**settings))
        return [sample_scene(str(index), pool, rate, seconds, seed=0) for index in range(count)]

    return draw


@pytest.fixture
def write_noise(tmp_path):
    """Writes a file below `tmp_path`, with noise that depends on its name."""

    def write(name, seconds=0.3, rate=16000, channels=1):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        soundfile.write(path, rng.uniform(-0.3, 0.3, (round(seconds * rate), channels)), rate)
        return path

    return write
