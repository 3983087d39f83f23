"""Resuming an interrupted command, without reusing results of another model or a changed file."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sedsep.files import atomic
from sedsep.inference.detecting import Scored, score_recordings
from sedsep.inference.inputs import Inputs
from sedsep.inference.model import Model

logger = logging.getLogger(__name__)


class Fingerprints:
    """Hashes of the model, an input file and its outputs, which change if any of those does."""

    def __init__(self, model: Model, inputs: Inputs) -> None:
        with model.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._cutoffs = model.pipeline.postprocessing.cutoffs
        self._facts = {
            name: [digest, model.pipeline.class_indices, audio.channel, _state(audio.path)]
            for name, audio in inputs.files.items()
        }

    def of(self, name: str, *outputs: Path) -> str:
        facts: list[object] = [*self._facts[name], *map(_state, outputs)]
        if outputs and self._cutoffs:
            # Scores hold at any operating point, but a plot shows the events of one.
            facts.append(self._cutoffs)
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]


def _state(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # ctime is included because, unlike mtime, a program cannot set it back.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Journal:
    """Keeps each finished file's scores in `folder`. With no folder, it keeps nothing."""

    def __init__(self, model: Model, inputs: Inputs, folder: Path | None) -> None:
        self._pipeline, self._inputs, self._folder = model.pipeline, inputs, folder
        self._fingerprints = Fingerprints(model, inputs)

    def scores(self) -> Iterator[tuple[str, Scored]]:
        """The scores of each good file, in order: from the journal, or else from the model."""
        entries = {name: self._entry(name) for name in self._inputs.files}
        done = {name: entry for name, entry in entries.items() if entry and entry.exists()}
        if done:
            logger.info("Resuming: %d of %d files are done.", len(done), len(entries))
        pending = [file for name, file in self._inputs.files.items() if name not in done]
        computed = score_recordings(self._pipeline, pending)
        for name, entry in entries.items():
            scored = _read(done[name]) if name in done else next(computed)
            if isinstance(scored, Exception):
                self._inputs.fail(name, scored)
                continue
            if entry and name not in done:
                _write(entry, scored)
            yield name, scored

    def has(self, name: str, output: Path) -> bool:
        """Whether `output` is still as it was when `note` was called."""
        entry = self._entry(name, output)
        return entry is not None and entry.exists()

    def note(self, name: str, output: Path) -> None:
        if entry := self._entry(name, output):
            entry.touch()

    def remove(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _entry(self, name: str, *outputs: Path) -> Path | None:
        return self._folder and self._folder / self._fingerprints.of(name, *outputs)


def _write(entry: Path, scored: Scored) -> None:
    with atomic(entry) as partial, partial.open("wb") as file:
        np.save(file, scored.scores)
        np.save(file, scored.seconds)


def _read(entry: Path) -> Scored | OSError:
    try:
        with entry.open("rb") as file:
            return Scored(np.load(file), float(np.load(file)))
    except (ValueError, EOFError):
        entry.unlink()
        return OSError(f"{entry}: was damaged, and is now removed. Run the command again.")
