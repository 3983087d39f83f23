"""`data/<set>/`: the corpus-neutral tables that every later stage reads."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sedsep.config import Config, validate
from sedsep.corpora.kinds import Family, Kind, Use
from sedsep.files import read_json, write_json, write_text

COLUMNS: dict[str, dict[str, type]] = {
    "clips": {"filename": str, "path": str, "start": float, "duration": float},
    "events": {"filename": str, "onset": float, "offset": float, "event_label": str},
    "tags": {"filename": str, "event_label": str},
    "stems": {"filename": str, "role": str, "label": str, "path": str},
    "origins": {"filename": str, "recording": str, "start": float, "group": str},
    "left_out": {"filename": str, "problem": str, "detail": str},
}


class SetInfo(Config):
    kind: Kind
    uses: tuple[Use, ...]
    """`validation` picks checkpoints, `tuning` sets post-processing, `test` is only reported."""
    family: Family | None = None
    """Which separation sets belong together. `paired` mixtures join a soundscape and a dry one."""


@dataclass(frozen=True)
class DataSet:
    """One set of clips. Tables have the columns of `COLUMNS`; times are seconds."""

    name: str
    info: SetInfo
    clips: pd.DataFrame
    """`filename` names the clip, which lies at `start` in the file at the absolute `path`.
    A separation clip is the sum of its stems, and its `path` may be empty."""
    events: pd.DataFrame | None = None
    """Strong labels, timed from the clip's start. A clip without rows has no events."""
    tags: pd.DataFrame | None = None
    """Weak labels, a row for each clip and class."""
    stems: pd.DataFrame | None = None
    """Files that run beside their clip. `role` is a `StemRole`: `foreground` is an event of the
    class `label`, `background` the texture behind such events, `other` anything else."""
    left_out: pd.DataFrame | None = None
    """Clips that the corpus lists but `clips` lacks; `problem` is `missing` or `unreadable`."""
    origins: pd.DataFrame | None = None
    """The recording that each clip was cut from, the clip's start in it, and the group of
    recordings that are not independent of it. Without this table, each clip stands alone."""

    @property
    def expected(self) -> int:
        return len(self.clips) + (0 if self.left_out is None else len(self.left_out))

    @property
    def durations(self) -> dict[str, float]:
        return dict(zip(self.clips["filename"], self.clips["duration"], strict=True))

    def save(self, data: Path) -> None:
        for table, columns in COLUMNS.items():
            path = data / self.name / f"{table}.tsv"
            if (rows := getattr(self, table)) is None:
                path.unlink(missing_ok=True)
            else:
                write_text(path, rows[list(columns)].to_csv(sep="\t", index=False))
        write_json(data / self.name / "set.json", self.info.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path) -> "DataSet":
        info = validate(SetInfo, read_json(folder / "set.json"), str(folder / "set.json"))
        tables = {
            table: pd.read_csv(
                path, sep="\t", dtype=columns, na_filter=False, float_precision="round_trip"
            )
            for table, columns in COLUMNS.items()
            if (path := folder / f"{table}.tsv").exists()
        }
        return cls(folder.name, info, **tables)
