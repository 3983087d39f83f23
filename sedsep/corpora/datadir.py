"""`data/<set>/`: the tables that every later stage reads, whatever the corpus."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from sedsep.config import Config, validate
from sedsep.corpora.kinds import Family, Kind, Use
from sedsep.corpora.ownership import is_generated
from sedsep.errors import UserError
from sedsep.files import read_json, write_json, write_text
from sedsep.labels.soft import threshold_soft_labels

COLUMNS: dict[str, dict[str, type]] = {
    "clips": {"filename": str, "path": str, "start": float, "duration": float},
    "events": {"filename": str, "onset": float, "offset": float, "event_label": str},
    "tags": {"filename": str, "event_label": str},
    "verdicts": {
        "filename": str,
        "onset": float,
        "offset": float,
        "event_label": str,
        "present": bool,
    },
    "stems": {"filename": str, "role": str, "label": str, "path": str},
    "origins": {"filename": str, "recording": str, "start": float, "group": str},
    "recordings": {"filename": str, "path": str, "start": float, "duration": float, "group": str},
    "recording_events": {"filename": str, "onset": float, "offset": float, "event_label": str},
    "left_out": {"filename": str, "problem": str, "detail": str},
}


class SetInfo(Config):
    """A set's `set.json`."""

    kind: Kind | Literal["reviewed"]
    uses: tuple[Use, ...]
    family: Family | None = None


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
    """The sources of each clip, as files on the clip's time axis. `role` is a `StemRole`, and
    `label` is the class of a foreground."""
    left_out: pd.DataFrame | None = None
    """Clips that the corpus lists but `clips` lacks; `problem` is `missing` or `unreadable`."""
    origins: pd.DataFrame | None = None
    """The recording that each clip was cut from, the clip's start in it, and the group of
    recordings that are not independent of it. Without this table, each clip stands alone."""
    soft_events: pd.DataFrame | None = None
    """Soft labels: events with a `confidence`, which is the target in training. `events` then
    holds the confident ones, against which detections are scored."""
    recordings: pd.DataFrame | None = None
    """What a strongly labelled set's clips were cut from. Tuning and the report score these."""
    recording_events: pd.DataFrame | None = None
    """The events before they were cut, timed from their recording's start."""
    verdicts: pd.DataFrame | None = None
    """Reviewed detections: spans in which a class is `present` or is not. The rest is unknown."""

    @property
    def training_events(self) -> pd.DataFrame | None:
        return self.events if self.soft_events is None else self.soft_events

    @property
    def expected(self) -> int:
        return len(self.clips) + (0 if self.left_out is None else len(self.left_out))

    @property
    def durations(self) -> dict[str, float]:
        return dict(zip(self.clips["filename"], self.clips["duration"], strict=True))

    def with_events(self, events: pd.DataFrame) -> "DataSet":
        """The same set with these labels, which are soft if they have a `confidence`."""
        if "confidence" not in events:
            return replace(self, events=events, soft_events=None)
        return replace(self, events=threshold_soft_labels(events), soft_events=events)

    def save(self, data: Path) -> None:
        for table, columns in COLUMNS.items():
            path = data / self.name / f"{table}.tsv"
            if table == "events" and self.soft_events is not None:
                write_text(path, self.soft_events.to_csv(sep="\t", index=False))
            elif (rows := getattr(self, table)) is None:
                path.unlink(missing_ok=True)
            else:
                write_text(path, rows[list(columns)].to_csv(sep="\t", index=False))
        write_json(data / self.name / "set.json", self.info.model_dump(mode="json"))

    @classmethod
    def load(cls, folder: Path, clip_seconds: float | None = None) -> "DataSet":
        """Read a set that sedsep wrote, or a hand-written one (see docs/new-corpus.md).

        A hand-written set's long recordings are cut into clips of `clip_seconds`. The default is
        that of the corpus that stage 1 prepared around the folder, or else no cutting.
        """
        if is_generated(folder):
            return cls._load_generated(folder)
        # These modules build on this one.
        from sedsep.corpora.local.cutting import cut_into_clips
        from sedsep.corpora.local.tables import read_set
        from sedsep.corpora.prepared import Corpus

        if clip_seconds is None and (corpus := Corpus.read(folder.absolute().parent)):
            clip_seconds = corpus.clip_seconds
        data_set = read_set(folder)
        return cut_into_clips(data_set, clip_seconds) if clip_seconds else data_set

    @classmethod
    def _load_generated(cls, folder: Path) -> "DataSet":
        for path in (folder / "set.json", folder / "clips.tsv"):
            if not path.exists():
                raise UserError(f"{path}: no such file. Run from --stage 1 to write it again.")
        info = validate(SetInfo, read_json(folder / "set.json"), str(folder / "set.json"))
        tables = {table: read_generated_table(folder, table) for table in COLUMNS}
        data_set = cls(folder.name, info, **tables)
        return data_set if data_set.events is None else data_set.with_events(data_set.events)


def read_generated_table(folder: Path, name: str) -> pd.DataFrame | None:
    """A table exactly as `DataSet.save` wrote it, or None if the set does not have it."""
    if not (path := folder / f"{name}.tsv").exists():
        return None
    options = {"dtype": COLUMNS[name], "na_filter": False, "float_precision": "round_trip"}
    try:
        table = pd.read_csv(path, sep="\t", **options)
    except ValueError as error:
        raise UserError(f"{path}: {error}.") from None
    if set(COLUMNS[name]) - set(table):
        raise UserError(f"{path}: needs the columns {', '.join(COLUMNS[name])}.")
    return table
