"""A generated acoustic survey, on which the tutorial can be followed without data of one's own."""

import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from sedsep.audio.files import write_audio
from sedsep.corpora.mini.sounds import SAMPLE_RATE, write_soundbank
from sedsep.errors import UserError
from sedsep.labels.events import EVENT_COLUMNS
from sedsep.labels.writing import write_events
from sedsep.progress import progress
from sedsep.soundscapes.config import SceneConfig
from sedsep.soundscapes.render import render
from sedsep.soundscapes.sampling import Pool, sample_scene
from sedsep.soundscapes.scene import Scene
from sedsep.soundscapes.sounds import SoundCache

CLASSES = ("chirp", "knock", "warble")
SECONDS = 20.0
LABELLED_START, SURVEY_START = datetime(2026, 4, 20, 4), datetime(2026, 5, 1)
DAWN_HOURS = range(4, 9)


def write_survey(folder: Path, labelled: int = 20, surveyed: int = 48) -> None:
    """Write `recordings/april/` with its `labels.tsv`, and `recordings/may/` with `answers.tsv`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder}: exists already. Choose another folder, or remove this one.")
    with tempfile.TemporaryDirectory() as scratch:
        # The other targets of the mini corpus become sounds that can be mistaken for these.
        sounds, cache = write_soundbank(Path(scratch), seed=0).assign(split="train"), SoundCache()
        is_other = (sounds["role"] == "foreground") & ~sounds["label"].isin(CLASSES)
        sounds.loc[is_other, "role"] = "interference"
        for table, scenes in (
            ("labels.tsv", list(_scenes(sounds, "april", LABELLED_START, labelled, 10))),
            ("answers.tsv", list(_scenes(sounds, "may", SURVEY_START, surveyed, 60))),
        ):
            for scene in progress(scenes, "Generating recordings"):
                path = folder / "recordings" / scene.name
                write_audio(path, render(scene, cache).mixture, SAMPLE_RATE)
            events = [(scene.name, *event) for scene in scenes for event in scene.events]
            names = [scene.name for scene in scenes]
            write_events(folder / table, pd.DataFrame(events, columns=EVENT_COLUMNS), names)


def _scenes(
    sounds: pd.DataFrame, month: str, start: datetime, count: int, minutes_apart: int
) -> Iterator[Scene]:
    """Scenes that are named by their time, as an AudioMoth names files. Dawn has the most calls."""
    for index in range(count):
        time = start + timedelta(minutes=index * minutes_apart)
        events = (4, 8) if time.hour in DAWN_HOURS else (0, 3)
        config = SceneConfig(
            events=events, interferers=(1, 5), snr=(3, 20), pitch=(0, 0), ref_db=-40
        )
        name = f"{month}/{time:%Y%m%d_%H%M%S}.wav"
        yield sample_scene(name, Pool.of(sounds, "train", config), SAMPLE_RATE, SECONDS, seed=0)
