"""A folder of sources for each recording: `source1.wav`, ... and `sources.json`."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from sedsep.audio.recording import AudioFile
from sedsep.errors import UserError
from sedsep.files import atomic, read_json, write_json
from sedsep.inference.inputs import Inputs, find_inputs, output_names, protect
from sedsep.inference.model import Model
from sedsep.inference.resuming import Fingerprints
from sedsep.inference.separating import Separation, separate_recordings

logger = logging.getLogger(__name__)

MANIFEST = "sources.json"
MOST_WAV_SAMPLES = (2**32 - 2**20) // 4

SourceClasses = dict[str, list[str]]
"""For each source's file name, the classes detected in it, the longest-lasting first."""


class SourceFolders:
    def __init__(self, model: Model, audio: list[Path], output: Path, channel: int | None) -> None:
        model.require("separator")
        assert model.pipeline.separator is not None
        self._pipeline = model.pipeline
        self._sources = [f"source{n + 1}.wav" for n in range(model.pipeline.separator.slots.count)]
        self.has_classes = model.pipeline.detector is not None
        paths = find_inputs(audio, lambda path: _is_source(path, output))
        self._folders = {name: output / stem for name, stem in output_names(paths).items()}
        existing = (path for folder in self._folders.values() for path in _sources_in(folder))
        protect([model.path, *paths.values()], existing)
        output.mkdir(parents=True, exist_ok=True)
        self.inputs = Inputs(paths, channel, model.channel)
        self._fingerprints = Fingerprints(model, self.inputs)

    def write(self) -> Iterator[tuple[str, Path, SourceClasses]]:
        """Separate what is not done yet. Yields each recording's name, folder and classes."""
        files = dict(self.inputs.files)
        done = {name: classes for name in files if (classes := self._finished(name))}
        if done:
            logger.info("Resuming: %d of %d files are done.", len(done), len(files))
        pending = [file for name, file in files.items() if name not in done]
        computed = separate_recordings(self._pipeline, pending, self.has_classes)
        for name in files:
            try:
                classes = done.get(name) or self._write(name, next(computed))
            except (UserError, OSError) as error:
                self.inputs.fail(name, error)
            else:
                yield name, self._folders[name], classes

    def _finished(self, name: str) -> SourceClasses | None:
        try:
            manifest = read_json(self._folders[name] / MANIFEST)
            return (
                manifest["classes"] if manifest["fingerprint"] == self._fingerprint(name) else None
            )
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def _fingerprint(self, name: str) -> str:
        paths = [self._folders[name] / source for source in self._sources]
        return self._fingerprints.of(name, *paths)

    def _write(self, name: str, separation: Separation) -> SourceClasses:
        folder, audio = self._folders[name], self.inputs.files[name]
        paths = [folder / source for source in self._sources]
        for abandoned in folder.glob(".*.partial.wav"):
            abandoned.unlink()
        _write_sources(paths, separation.blocks(), audio)
        if (folder / MANIFEST).exists():
            # An earlier model had more sources, which would spoil the sum.
            for surplus in set(_sources_in(folder)) - set(paths):
                surplus.unlink()
        classes: SourceClasses = {source: [] for source in self._sources}
        if self.has_classes:
            events = separation.events()
            lengths = (
                (events.offset - events.onset).groupby([events.source, events.event_label]).sum()
            )
            for source, label in lengths.sort_values(ascending=False, kind="stable").index:
                classes[self._sources[source - 1]].append(label)
        manifest = {"filename": name, "classes": classes, "fingerprint": self._fingerprint(name)}
        write_json(folder / MANIFEST, manifest)
        return classes


def _write_sources(paths: list[Path], blocks: Iterable[np.ndarray], audio: AudioFile) -> None:
    """Write 32-bit floats, since a source can be louder than the mixture."""
    layout = "WAV" if audio.samples <= MOST_WAV_SAMPLES else "RF64"
    try:
        with ExitStack() as stack:
            partials = [stack.enter_context(atomic(path)) for path in paths]
            files = [
                stack.enter_context(
                    soundfile.SoundFile(partial, "w", audio.sample_rate, 1, "FLOAT", format=layout)
                )
                for partial in partials
            ]
            for block in blocks:
                for file, samples in zip(files, block, strict=True):
                    file.write(samples)
    except soundfile.LibsndfileError as error:
        raise UserError(
            f"{paths[0].parent}: not written: {error.error_string} Is the disk full, or read-only?"
        ) from None
    finally:
        if paths[0].parent.is_dir() and not any(paths[0].parent.iterdir()):
            paths[0].parent.rmdir()


def _sources_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("source*.wav") if re.fullmatch(r"source\d+", path.stem)]


def _is_source(path: Path, output: Path) -> bool:
    """Whether an earlier run left `path`, in an output folder that lies among the inputs."""
    is_listed = path.name.startswith("source") and path.with_name(MANIFEST).exists()
    return is_listed and path.resolve().is_relative_to(output.resolve())
