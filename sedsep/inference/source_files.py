"""A folder of sources for each recording: `source1.wav`, ... or `Dog.wav`, ... and `rest.wav`.

`sources.json` beside them says what each holds.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile

from sedsep.audio.recording import AudioFile
from sedsep.errors import UserError
from sedsep.files import atomic, digest, file_digest, read_json, write_json
from sedsep.inference.inputs import Inputs, find_inputs, folded, output_names, protect
from sedsep.inference.model import Model
from sedsep.inference.named_sounds import separate_by_name
from sedsep.inference.resuming import Fingerprints
from sedsep.inference.separating import Separation, separate_recordings
from sedsep.inference.tracking import TINY

logger = logging.getLogger(__name__)

MANIFEST = "sources.json"
MOST_WAV_SAMPLES = (2**32 - 2**20) // 4
REST = "rest"
LONGEST_NAME_BYTES = 150
LOWEST_LEVEL_DB = -80.0


class Source(NamedTuple):
    """A file that was written."""

    path: Path
    shares: dict[str, float]
    """Its classes, the longest first, each with the share of its energy that the file holds."""
    level_db: float
    """Its energy, relative to the recording's."""


class SourceFolders:
    def __init__(
        self,
        model: Model,
        audio: list[Path],
        output: Path,
        channel: int | None,
        classes: Sequence[str] = (),
    ) -> None:
        """With `classes`, or a separator that knows them, the files are named after the classes."""
        self._named = model.separable_classes(classes)
        self._pipeline = pipeline = model.networks("sources")
        assert pipeline.separator is not None
        self._sources = [f"source{n + 1}.wav" for n in range(pipeline.separator.slots.count)]
        if self._named:
            names = file_names(pipeline.description.classes)
            self._sources = [*(names[label] for label in self._named), f"{REST}.wav"]
        self.is_by_name = bool(self._named)
        self.has_classes = bool(self._named or pipeline.detector)
        paths = find_inputs(audio, lambda path: _is_source(path, output))
        self._folders = {name: output / stem for name, stem in output_names(paths).items()}
        protect([model.path, *paths.values()], chain(*map(self._replaced, self._folders.values())))
        for folder in self._folders.values() if self._named else ():
            _refuse_to_replace_others(folder, self._sources)
        output.mkdir(parents=True, exist_ok=True)
        self.inputs = Inputs(paths, channel, model.channel)
        self._fingerprints = Fingerprints(model, self.inputs)

    def write(self) -> Iterator[tuple[str, list[Source]]]:
        """Separate what is not done yet. Yields each recording's name and sources."""
        files = dict(self.inputs.files)
        done = {name: manifest for name in files if (manifest := self._finished(name))}
        if done:
            logger.info("Resuming: %d of %d files are done.", len(done), len(files))
        pending = [file for name, file in files.items() if name not in done]
        if self._named:
            computed = separate_by_name(self._pipeline, pending, self._named)
        else:
            computed = separate_recordings(self._pipeline, pending, self.has_classes)
        for name in files:
            try:
                manifest = done.get(name) or self._write(name, next(computed))
            except (UserError, OSError) as error:
                self.inputs.fail(name, error)
            else:
                folder, shares, levels = self._folders[name], manifest["shares"], manifest["levels"]
                yield name, [Source(folder / each, shares[each], levels[each]) for each in shares]

    def _replaced(self, folder: Path) -> list[Path]:
        return [folder / name for name in self._sources] if self._named else _sources_in(folder)

    def _finished(self, name: str) -> dict[str, Any] | None:
        manifest = _read_manifest(self._folders[name])
        is_current = manifest.get("fingerprint") == self._fingerprint(name)
        return manifest if is_current and manifest.keys() >= {"shares", "levels"} else None

    def _fingerprint(self, name: str) -> str:
        paths = [self._folders[name] / source for source in self._sources]
        return self._fingerprints.of(name, *paths)

    def _write(self, name: str, separation: Separation) -> dict[str, Any]:
        """Returns the manifest."""
        folder, audio = self._folders[name], self.inputs.files[name]
        paths = [folder / source for source in self._sources]
        for abandoned in folder.glob(".*.partial.wav"):
            abandoned.unlink()
        recording = digest([file_digest(audio.path), audio.channel])
        earlier = _written_files(folder)
        stale = set(self._replaced(folder)) if (folder / MANIFEST).exists() else set()
        if _read_manifest(folder).get("recording", recording) != recording:
            stale |= {folder / each for each in earlier}

        def blocks() -> Iterator[np.ndarray]:
            yield from separation.blocks()
            # Listed before they appear, so that a rerun after an interruption may replace them.
            listed = sorted(earlier | {*self._sources})
            write_json(folder / MANIFEST, _read_manifest(folder) | {"earlier": listed})

        levels = _write_sources(paths, blocks(), audio)
        # An earlier model's surplus sources would spoil the sum, and another recording's mislead.
        for path in stale - set(paths):
            path.unlink(missing_ok=True)
        shares = dict(zip(self._sources, self._shares(separation), strict=True))
        manifest = {
            "filename": name,
            "recording": recording,
            "classes": {source: list(own) for source, own in shares.items()},
            "shares": shares,
            "levels": dict(zip(self._sources, levels, strict=True)),
            # Classes that were asked for earlier keep their files.
            "earlier": sorted(_written_files(folder) - shares.keys()),
            "fingerprint": self._fingerprint(name),
        }
        write_json(folder / MANIFEST, manifest)
        return manifest

    def _shares(self, separation: Separation) -> list[dict[str, float]]:
        if self._named:
            return [*({label: 1.0} for label in self._named), {}]
        return separation.class_shares() if self.has_classes else [{} for _ in self._sources]


def file_names(classes: Sequence[str]) -> dict[str, str]:
    """A file name for each class, which any file system takes and tells from the others."""
    names, taken = {}, {REST}
    for label in classes:
        safe = re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.|^(?=source\d+$)', "_", label)
        safe = safe.encode()[:LONGEST_NAME_BYTES].decode(errors="ignore")
        candidates = chain([safe], (f"{safe}_{number}" for number in count(2)))
        stem = next(each for each in candidates if folded(each) not in taken)
        taken.add(folded(stem))
        names[label] = f"{stem}.wav"
    return names


def _write_sources(
    paths: list[Path], blocks: Iterable[np.ndarray], audio: AudioFile
) -> list[float]:
    """Write 32-bit floats, since a source can be louder than the mixture. Returns the levels."""
    energies, whole = np.zeros(len(paths)), TINY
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
                energies += np.square(block).sum(1)
                whole += float(np.square(block.sum(0)).sum())
    except soundfile.LibsndfileError as error:
        raise UserError(
            f"{paths[0].parent}: not written: {error.error_string} Is the disk full, or read-only?"
        ) from None
    finally:
        if paths[0].parent.is_dir() and not any(paths[0].parent.iterdir()):
            paths[0].parent.rmdir()
    return (10 * np.log10((energies / whole).clip(10 ** (LOWEST_LEVEL_DB / 10)))).round(1).tolist()


def _sources_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("source*.wav") if re.fullmatch(r"source\d+", path.stem)]


def _read_manifest(folder: Path) -> dict[str, Any]:
    """Empty if there is none, or if it is damaged."""
    try:
        return dict(read_json(folder / MANIFEST))
    except (OSError, ValueError, TypeError):
        return {}


def _written_files(folder: Path) -> set[str]:
    """The names of the files that earlier runs wrote in `folder`, and that are still there."""
    manifest = _read_manifest(folder)
    listed = chain(manifest.get("classes", ()), manifest.get("earlier", ()))
    return {path.name for path in folder.glob("*.wav")} & set(listed)


def _refuse_to_replace_others(folder: Path, names: Sequence[str]) -> None:
    """A folder of true stems has the same layout, and the same names."""
    written = _written_files(folder)
    for path in (folder / name for name in names if name not in written):
        if path.exists():
            raise UserError(
                f"{path}: would be replaced, and sedsep did not write it. Give another --output."
            )


def _is_source(path: Path, output: Path) -> bool:
    """Whether an earlier run left `path`, in an output folder that lies among the inputs."""
    if not (path.with_name(MANIFEST).exists() and path.resolve().is_relative_to(output.resolve())):
        return False
    return path.name.startswith("source") or path.name in _written_files(path.parent)
