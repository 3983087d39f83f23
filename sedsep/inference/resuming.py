"""Resuming an interrupted command, without reusing results of another model or a changed file."""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sedsep.audio.recording import Recording
from sedsep.files import atomic, digest
from sedsep.inference.detecting import Decoded, Scored, score_or_decode_recordings, score_recordings
from sedsep.inference.inputs import Inputs
from sedsep.inference.model import Model

logger = logging.getLogger(__name__)

EVENTS_SUFFIX = ".events"


class Fingerprints:
    """Hashes of the model, an input file and its outputs, which change if any of those does."""

    def __init__(self, model: Model, inputs: Inputs) -> None:
        with model.path.open("rb") as file:
            model_hash = hashlib.file_digest(file, "sha256").hexdigest()
        self._cutoffs = model.pipeline.postprocessing.cutoffs
        self._facts = {
            name: [model_hash, model.pipeline.class_indices, audio.channel, _state(audio.path)]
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
        return self._results(partial(score_recordings, self._pipeline), [Scored])

    def scores_or_events(self) -> Iterator[tuple[str, Scored | Decoded]]:
        """Like `scores`, but of a long recording only the events are computed and kept."""
        compute = partial(score_or_decode_recordings, self._pipeline, self._pipeline.postprocessing)
        return self._results(compute, [Scored, Decoded])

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

    def _results(
        self, compute: Callable[[Sequence[Recording]], Iterator[Any]], kinds: list[type]
    ) -> Iterator[tuple[str, Any]]:
        files = dict(self._inputs.files)
        entries = [(name, self._result_entry(name, kind)) for name in files for kind in kinds]
        done = {name: entry for name, entry in entries if entry and entry.exists()}
        if done:
            logger.info("Resuming: %d of %d files are done.", len(done), len(files))
        computed = compute([file for name, file in files.items() if name not in done])
        for name in files:
            result = _read(done[name]) if name in done else next(computed)
            if isinstance(result, Exception):
                self._inputs.fail(name, result)
                continue
            if name not in done and (entry := self._result_entry(name, type(result))):
                _write(entry, result)
            yield name, result

    def _result_entry(self, name: str, kind: type) -> Path | None:
        if (entry := self._entry(name)) and kind is Decoded:
            # Unlike scores, events hold at only one operating point.
            point = digest(self._pipeline.postprocessing.cutoffs)
            return entry.with_name(f"{entry.name}_{point}{EVENTS_SUFFIX}")
        return entry

    def _entry(self, name: str, *outputs: Path) -> Path | None:
        return self._folder and self._folder / self._fingerprints.of(name, *outputs)


def _write(entry: Path, result: Scored | Decoded) -> None:
    with atomic(entry) as partial_file, partial_file.open("wb") as file:
        for values in result:
            np.save(file, values)


def _read(entry: Path) -> Scored | Decoded | OSError:
    try:
        with entry.open("rb") as file:
            if entry.suffix == EVENTS_SUFFIX:
                return Decoded(np.load(file))
            return Scored(np.load(file), float(np.load(file)))
    except (ValueError, EOFError):
        entry.unlink()
        return OSError(f"{entry}: was damaged, and is now removed. Run the command again.")
