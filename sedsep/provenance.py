"""Whether a folder's results still hold, though its audio, its models or the code may have changed.

A folder's name digests its configuration and its tables, which are known before anything has run.
The rest of what went into it is recorded inside it, in `provenance.json`.
"""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sedsep.files import digest, file_digest, read_json, write_json

logger = logging.getLogger(__name__)

RECORD = "provenance.json"
DONE = ".done"
MODEL = "model.safetensors"

Figures = dict[str, list[float]]
# Another processor rounds differently. Muon's update may be computed in bfloat16.
TOLERANCE, UPDATE_TOLERANCE = 1e-3, 3e-2


@dataclass(frozen=True)
class Provenance:
    inputs: Mapping[str, str | None]
    """A checksum for each input, by a name for messages. `None` is one that cannot be read."""
    models: Sequence[Path] = ()
    probe: Callable[[], Figures] | None = None
    """Runs the code on a small fixed input. It is called again only when the code has changed."""

    def write(self, folder: Path) -> None:
        record = {"inputs": self._checksums(), "code": code_digest()}
        write_json(folder / RECORD, record | {"probe": self.probe() if self.probe else {}})

    def change_since(self, folder: Path) -> str | None:
        """What has changed since `folder` was filled, if anything has."""
        if not (folder / RECORD).exists():
            return self._adopt(folder)
        record = read_json(folder / RECORD)
        for name, checksum in self._checksums().items():
            if checksum and record["inputs"].get(name) not in (None, checksum):
                return f"{name} has changed"
        if self.probe and record["code"] != code_digest():
            if not _agree(record["probe"], self.probe()):
                return "the code has changed, and now computes something else"
            _say_if_trained(folder, "the code has changed, but computes the same on a test batch")
            write_json(folder / RECORD, record | {"code": code_digest()})
        return None

    def _checksums(self) -> dict[str, str | None]:
        models = {"a model that it rests on": digest([file_digest(each) for each in self.models])}
        return {**self.inputs, **models}

    def _adopt(self, folder: Path) -> str | None:
        """sedsep 0.2 wrote no record, so its folders are taken as they are."""
        files = [path for path in folder.glob("*") if path.is_file() and path.name != ".lock"]
        if not files:
            return None
        filled = max(path.stat().st_mtime for path in files)
        if any(model.stat().st_mtime > filled for model in self.models):
            return "a model that it rests on has changed"
        _say_if_trained(folder, "an earlier release trained it, and kept no record of its code")
        self.write(folder)
        return None


@cache
def code_digest(*packages: str) -> str:
    """Of the source of some of sedsep's packages, or of all of it."""
    root = Path(sys.modules["sedsep"].__path__[0])
    files = [path for name in packages or ["."] for path in sorted((root / name).rglob("*.py"))]
    return digest([file_digest(path) for path in files])


def _agree(before: Figures, now: Figures) -> bool:
    if {key: len(each) for key, each in before.items()} != {k: len(v) for k, v in now.items()}:
        return False
    return all(
        np.linalg.norm(np.subtract(before[key], now[key]))
        <= (UPDATE_TOLERANCE if key == "update" else TOLERANCE) * np.linalg.norm(before[key])
        for key in before
    )


def _say_if_trained(folder: Path, fact: str) -> None:
    if (folder / "train.log").exists():
        logger.warning("Keeping %s: %s. --retrain true trains it again.", folder.name, fact)
