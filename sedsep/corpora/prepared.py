"""`data/corpus.json` and `data/mixed.json`: which corpus and which sets `data/` holds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import pandas as pd

from sedsep.config import Config, validate
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.ownership import hand_written_folders, mark_generated
from sedsep.errors import UserError
from sedsep.files import digest, read_json, signature, write_json, write_text

Origin = str
"""Which kind of corpus: full, recordings, or the name of a package of `sedsep.corpora`."""


class _Record(Config):
    sets: dict[str, str] = {}  # noqa: RUF012
    """Each set's name, and the signature of its audio files."""

    @classmethod
    def path(cls, data: Path) -> Path:
        return data / f"{cls.__name__.lower()}.json"

    @classmethod
    def read(cls, data: Path) -> Self | None:
        path = cls.path(data)
        return validate(cls, read_json(path), str(path)) if path.exists() else None

    def write(self, data: Path) -> None:
        write_json(self.path(data), self.model_dump(mode="json"))


class Corpus(_Record):
    """What stage 1 found."""

    name: str
    origin: Origin
    classes: tuple[str, ...]
    sample_rate: int
    clip_seconds: float
    channel: int | None = None
    """The channel that is kept of recordings that have several. By default they are mixed."""
    soundbank: Path | None = None
    settings: str = ""
    """A digest of the recipe's keys that stages 0 and 1 read."""
    contents: str = ""
    """A digest of the sets' or the soundbank's tables and files."""


class Mixed(_Record):
    """What stage 2 added."""

    made_from: str
    """A digest of the corpus and of the recipe's keys."""
    training_sounds: str = ""
    """The digest of the table of isolated sounds that the corpus has beside its clips, if any."""


def soundbank_table(data: Path, contents: str) -> Path:
    return data / "local" / f"soundbank_{contents}.tsv"


def table_for_dynamic_mixing(data: Path, corpus: Corpus) -> Path | None:
    """The table of the corpus's isolated sounds, if it has any."""
    if corpus.origin == "soundbank":
        return soundbank_table(data, corpus.contents)
    mixed = Mixed.read(data)
    return soundbank_table(data, mixed.training_sounds) if mixed and mixed.training_sounds else None


def save_soundbank(sounds: pd.DataFrame, data: Path) -> tuple[Path, str]:
    """Write a soundbank's table. Returns its path, and a digest of the table and its files."""
    contents = digest([sounds.drop(columns="path").to_json(), signature(sounds["path"])])
    write_text(soundbank_table(data, contents), sounds.to_csv(sep="\t", index=False))
    return soundbank_table(data, contents), contents


def audio_paths(*sets: DataSet) -> list[str]:
    tables = [table for each in sets for table in (each.clips, each.stems) if table is not None]
    return list(dict.fromkeys(path for table in tables for path in table["path"] if path))


def audio_signature(data_set: DataSet) -> str:
    return signature(audio_paths(data_set))


def tables_digest(data_set: DataSet) -> str:
    """A digest of the tables without their paths, so that a corpus can be moved."""
    tables = [data_set.clips, data_set.training_events, data_set.tags, data_set.stems]
    if data_set.verdicts is not None:  # Other sets keep the digests that they had in version 0.2.
        tables.append(data_set.verdicts)
    return digest(
        [
            None if table is None else table.drop(columns="path", errors="ignore").to_json()
            for table in tables
        ]
    )


def save_sets(sets: Iterable[DataSet], data: Path) -> dict[str, str]:
    """Write the sets into `data/`. Returns the signature of each one's audio."""
    signatures, hand_written = {}, hand_written_folders(data)
    for data_set in sets:
        if (folder := data / data_set.name) in hand_written:
            raise UserError(
                f"{folder}: was written or edited by hand, and this stage makes a set of that "
                "name. Rename the folder to keep it, or delete it to have it written again."
            )
        mark_generated(folder, is_complete=False)
        data_set.save(data)
        mark_generated(folder, is_complete=True)
        signatures[data_set.name] = audio_signature(data_set)
    return signatures
