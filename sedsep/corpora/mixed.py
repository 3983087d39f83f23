"""Sets of clips that are mixed from a soundbank: first planned, then rendered in any order."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field, model_validator

from sedsep.audio.files import find_audio, write_audio
from sedsep.corpora.clips import make_table
from sedsep.corpora.datadir import COLUMNS, DataSet, SetInfo
from sedsep.errors import UserError
from sedsep.files import write_json
from sedsep.progress import progress
from sedsep.soundscapes.config import SceneConfig
from sedsep.soundscapes.jams import to_jams
from sedsep.soundscapes.sampling import Pool, sample_scene
from sedsep.soundscapes.scene import Scene
from sedsep.soundscapes.soundbank import SPLITS, with_durations
from sedsep.soundscapes.sounds import SoundCache

FUSS_SCENE = {
    "events": (0, 3),
    "empty_share": 0,
    "interferers": (0, 0),
    "repeat_classes": False,
    "snr": (-5, 25),
    "pitch": (0, 0),
    "ref_db": -45,
    "ref_db_spread": 0,
}
FUSS_LONGEST_FOREGROUND = 10.0
STEM_ROLES = {"background": "background", "foreground": "foreground", "interference": "other"}


class MixedSet(SetInfo):
    split: Literal["train", "validation", "eval"]
    """The split of the soundbank that its sources come from."""
    clips: int = Field(ge=1, le=10**6)
    scene: SceneConfig = SceneConfig()
    """In a separation set, the defaults are FUSS's, with a room only if it is reverberant."""
    stems: bool = False
    """Whether a detection set keeps its stems. A separation set stores only its stems."""
    jams: bool = False
    """Whether each clip gets a JAMS file that Scaper can render."""

    @model_validator(mode="before")
    @classmethod
    def _with_fuss_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("kind") != "separation":
            return values
        scene = values.get("scene", {})
        if isinstance(scene, SceneConfig):
            scene = {key: getattr(scene, key) for key in scene.model_fields_set}
        if not isinstance(scene, dict):
            return values
        dry = {} if values.get("family") == "reverberant" else {"reverb": None}
        return values | {"scene": FUSS_SCENE | dry | scene, "stems": True}


def plan_set(
    name: str,
    config: MixedSet,
    soundbank: pd.DataFrame,
    folder: Path,
    sample_rate: int,
    clip_seconds: float,
    seed: int,
) -> tuple[DataSet, list[Scene]]:
    """The tables of a set whose audio `render_clips` will put in `folder`, and its scenes."""
    separation = config.kind == "separation"
    if separation:
        soundbank = soundbank.replace({"role": {"interference": "foreground"}})
    pool = Pool.of(soundbank, config.split, config.scene)
    scenes = [
        sample_scene(f"{name}_{index:06d}", pool, sample_rate, clip_seconds, seed)
        for index in range(config.clips)
    ]
    folder = folder.absolute()
    _refuse_another_set(folder, scenes[0])
    rows: dict[str, list[tuple]] = {"clips": [], "events": [], "tags": [], "stems": []}
    for scene in scenes:
        path = _mixture_path(scene, folder)
        rows["clips"].append((path.name, "" if separation else str(path), 0.0, clip_seconds))
        events = scene.events
        rows["events"] += [(path.name, *event) for event in events]
        rows["tags"] += [(path.name, label) for label in sorted({e.event_label for e in events})]
        if config.stems:
            for source, stem in zip(scene.sources, _stem_paths(scene, folder), strict=True):
                role = "other" if separation else STEM_ROLES[source.role]
                rows["stems"].append((path.name, role, source.label, str(stem)))
    wanted = {"events": config.kind == "strong", "tags": config.kind == "weak"}
    tables = {
        table: make_table(table, rows[table])
        for table, is_wanted in (wanted | {"clips": True, "stems": config.stems}).items()
        if is_wanted
    }
    info = SetInfo(kind=config.kind, uses=config.uses, family=config.family)
    return DataSet(name, info, **tables), scenes


def _refuse_another_set(folder: Path, first: Scene) -> None:
    """Mixing replaces the tables in `folder`, so any there must be from a run of the same set."""
    clips = folder / "clips.tsv"
    is_same = clips.exists() and _mixture_path(first, folder).name.encode() in clips.read_bytes()
    if not is_same and any((folder / f"{table}.tsv").exists() for table in COLUMNS):
        raise UserError(f"{folder}: holds another set, which would be lost. Give a new folder.")


def render_clips(scenes: Iterable[Scene], folder: Path, config: MixedSet) -> None:
    """Write any of the scenes that `plan_set` gave for `folder` and `config`, as 16-bit FLAC."""
    from sedsep.soundscapes.render import render  # numba is slow to import

    sounds = SoundCache()
    for scene in progress(scenes, f"Mixing {folder.name}"):
        soundscape = render(scene, sounds)
        if config.stems:
            for path, stem in zip(_stem_paths(scene, folder), soundscape.stems, strict=True):
                write_audio(path, stem, scene.sample_rate)
        if config.jams:
            write_json(folder / f"{scene.name}.jams", to_jams(scene))
        if config.kind != "separation":
            write_audio(_mixture_path(scene, folder), soundscape.mixture, scene.sample_rate)


def scan_fsd_data(root: Path) -> pd.DataFrame:
    """FUSS's source clips, `<split>/sound/*.wav`, as the table that `scan_soundbank` gives.

    They have no classes, so each gets its own, which keeps it from occurring twice in a mixture.
    """
    rows = []
    for split in SPLITS:
        if not (folder := root.absolute() / split / "sound").is_dir():
            raise UserError(f"{folder}: no such folder. Is {root} FUSS's fsd_data?")
        rows += [(str(path), split, "foreground", path.stem) for path in find_audio(folder)]
    table = with_durations(pd.DataFrame(rows, columns=["path", "split", "role", "label"]))
    table.loc[table["duration"] > FUSS_LONGEST_FOREGROUND, "role"] = "background"
    return table.reset_index(drop=True)


def _mixture_path(scene: Scene, folder: Path) -> Path:
    return folder / f"{scene.name}.flac"


def _stem_paths(scene: Scene, folder: Path) -> list[Path]:
    return [folder / f"{scene.name}_events" / f"{name}.flac" for name in scene.stem_names]
