"""Generating the mini corpus's sets, in the layouts of DESED and FUSS."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from sedsep.corpora.mini.sounds import SAMPLE_RATE, write_soundbank
from sedsep.corpora.mixed import MixedSet, plan_set
from sedsep.files import atomic, write_text
from sedsep.progress import progress
from sedsep.soundscapes.scene import Scene
from sedsep.soundscapes.sounds import SoundCache

CLIP_SECONDS = 5.0
DISK_BLOCK = 4096

SYNTHETIC = {
    "events": (1, 3),
    "empty_share": 0,
    "interferers": (0, 1),
    "snr": (0, 22),
    "ref_db": -45,
    "ref_db_spread": 5,
    "reverb": None,
}
# The stand-ins for DESED's real recordings are reverberant, unlike the synthetic sets.
RECORDED = SYNTHETIC | {"reverb": {"decay": (0.1, 0.4), "direct_db": (6, 20)}}
SOME_EMPTY = RECORDED | {"empty_share": 0.04}
FUSS_ROOMS = {"reverb": {"decay": (0.2, 0.6), "direct_db": (0, 10)}}


@dataclass(frozen=True)
class DesedSet:
    audio: str
    table: str
    kind: str
    clips: int
    scene: dict[str, Any]
    with_stems: int = 0


def _synthetic(split: str, clips: int, with_stems: int) -> DesedSet:
    place = f"{split}/synthetic21_{split}/soundscapes"
    return DesedSet(place, place, "strong", clips, SYNTHETIC, with_stems)


DESED_SETS = (
    DesedSet("train/weak", "train/weak", "weak", 100, RECORDED),
    DesedSet("train/unlabel_in_domain", "train/unlabel_in_domain", "unlabelled", 200, SOME_EMPTY),
    _synthetic("train", 400, with_stems=150),
    _synthetic("validation", 60, with_stems=60),
    DesedSet("validation/validation", "validation/validation", "strong", 100, SOME_EMPTY),
    DesedSet("eval/public", "eval/public", "strong", 100, SOME_EMPTY),
)
FUSS_SETS = {
    ("ssdata", "dry"): {"train": 300, "validation": 40, "eval": 80},
    ("ssdata_reverb", "reverberant"): {"train": 100, "validation": 40, "eval": 80},
}


@dataclass(frozen=True)
class Clip:
    scene: Scene
    mixture: Path
    stems: list[Path]


def generate(root: Path, seed: int, job: int = 0, jobs: int = 1) -> None:
    """Write `root/desed` and `root/fuss`, or the share of job number `job`, counted from 0.

    Every job writes the same soundbank and tables, so none has to wait for another.
    """
    from sedsep.soundscapes.render import render  # numba is slow to import

    soundbank = write_soundbank(root / "desed", seed)
    clips = [*_desed(root / "desed", soundbank, seed), *_fuss(root / "fuss", soundbank, seed)]
    sounds = SoundCache()
    for clip in progress(clips[job::jobs], "Mixing the mini corpus"):
        soundscape = render(clip.scene, sounds)
        if clip.stems:
            for path, stem in zip(clip.stems, soundscape.stems, strict=True):
                _write_sparse(path, stem)
        _write_sparse(clip.mixture, soundscape.mixture)


def _desed(root: Path, soundbank: pd.DataFrame, seed: int) -> Iterator[Clip]:
    for spec in DESED_SETS:
        split, name = spec.audio.split("/")[:2]
        settings = {"kind": spec.kind, "split": split, "clips": spec.clips, "scene": spec.scene}
        scenes = _plan(name, settings, soundbank, seed)
        names = [f"{n}.wav" if spec.with_stems else f"{s.name}.wav" for n, s in enumerate(scenes)]
        table = _desed_table(spec.kind, dict(zip(names, scenes, strict=True)))
        write_text(root / "metadata" / f"{spec.table}.tsv", table.to_csv(sep="\t", index=False))
        folder = root / "audio" / spec.audio
        for index, (filename, scene) in enumerate(zip(names, scenes, strict=True)):
            stems = [folder / f"{index}_events" / f"{stem}.wav" for stem in scene.stem_names]
            yield Clip(scene, folder / filename, stems if index < spec.with_stems else [])


def _desed_table(kind: str, scenes: dict[str, Scene]) -> pd.DataFrame:
    if kind == "unlabelled":
        return pd.DataFrame({"filename": list(scenes)})
    if kind == "weak":
        tags = [",".join(sorted({e.event_label for e in s.events})) for s in scenes.values()]
        return pd.DataFrame({"filename": list(scenes), "event_labels": tags})
    # A clip without events has one row, with three empty fields.
    blank: list[Any] = [(None, None, None)]
    rows = [(name, *event) for name, scene in scenes.items() for event in scene.events or blank]
    return pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])


def _fuss(root: Path, soundbank: pd.DataFrame, seed: int) -> Iterator[Clip]:
    for (version, family), sizes in FUSS_SETS.items():
        rooms = FUSS_ROOMS if family == "reverberant" else {}
        for split, clips in sizes.items():
            # Without variation, a separator would soon memorise so few training sources.
            ranges = rooms | {"variation": split == "train"}
            settings = {"kind": "separation", "split": split, "clips": clips, "scene": ranges}
            lines = []
            # The name seeds the scenes. As in FUSS, the dry and reverberant ones are the same.
            for index, scene in enumerate(_plan(f"fuss_{split}", settings, soundbank, seed)):
                example = f"{split}/example{index:05d}"
                slots = [name.partition("_")[0] for name in scene.stem_names]
                files = [f"{example}.wav", *(f"{example}_sources/{s}_sound.wav" for s in slots)]
                lines.append("\t".join(files) + "\n")
                mixture, *stems = (root / version / file for file in files)
                yield Clip(scene, mixture, stems)
            write_text(root / version / f"{split}_example_list.txt", "".join(lines))


def _plan(name: str, settings: dict[str, Any], soundbank: pd.DataFrame, seed: int) -> list[Scene]:
    config = MixedSet.model_validate(settings | {"uses": ()})
    return plan_set(name, config, soundbank, Path(), SAMPLE_RATE, CLIP_SECONDS, seed)[1]


def _write_sparse(path: Path, waveform: np.ndarray) -> None:
    """An ordinary 16-bit WAV file, whose silent parts take no room on most file systems."""
    buffer = io.BytesIO()
    soundfile.write(buffer, np.rint(waveform * 2**15).astype(np.int16), SAMPLE_RATE, format="WAV")
    data = buffer.getvalue()
    # A stem is a header, silence, one event and silence.
    resumes = len(data) - len(data[DISK_BLOCK:].lstrip(b"\0"))
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(data[:DISK_BLOCK])
        file.seek(resumes)
        file.write(data[resumes:].rstrip(b"\0"))
        file.truncate(len(data))
