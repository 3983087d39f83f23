"""A record of which audio is in which split. Recipes and model files each keep one."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from sedsep.errors import UserError
from sedsep.files import write_text
from sedsep.splits import SPLITS
from sedsep.splits.fingerprints import BITS, pack, similar_pairs, unpack

COLUMNS = {
    "name": str,
    "split": str,
    "used": bool,
    "start": float,
    "end": float,
    "fingerprint": str,
}
SAME_SOUND_BITS = 48
"""Fingerprints that differ in at most this many bits are taken for the same sound."""
LEAST_OVERLAP = 0.01
"""Seconds that two spans must share to overlap, which is well above rounding."""
RANKS = {split: rank for rank, split in enumerate(SPLITS)}

_PACKED = np.dtype(
    [
        ("split", "u1"),
        ("start", "<f4"),
        ("end", "<f4"),
        ("seconds", "<f4"),
        ("bits", "u1", BITS // 8),
    ]
)


@dataclass(frozen=True)
class SplitRecord:
    rows: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
    )
    """A row for each span of a file that is in one split: usually one row for the whole file.
    `used` is false for audio that belongs to the split but is in none of its sets."""

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    @classmethod
    def of_clips(cls, clips: pd.DataFrame) -> Self:
        """Joins neighbouring `clips`, which have the record's columns, into spans."""
        clips = clips.sort_values(["name", "start"], kind="stable")
        keys = clips[["name", "split", "used"]]
        spans = clips.groupby((keys != keys.shift()).any(axis=1).cumsum())
        rows = spans.agg(dict.fromkeys(COLUMNS, "first") | {"end": "max"})
        return cls(rows.reset_index(drop=True).astype(COLUMNS))

    def splits_of(self, clips: pd.DataFrame) -> pd.Series:
        """The recorded split of each clip (`name`, `fingerprint`, `start`, `end`), or nothing.

        A file is recognised by its sound or, if it has been edited, by its name. A clip that
        overlaps two splits gets the one from which models have taken more.
        """
        if not self:
            return pd.Series("", clips.index)
        files = clips[["name", "fingerprint"]].drop_duplicates()
        spans = self.rows.rename(columns={"name": "old_name", "fingerprint": "old_fingerprint"})
        named = spans[spans["old_name"] != ""]
        found = files.merge(
            named, left_on=["name", "fingerprint"], right_on=["old_name", "old_fingerprint"]
        )
        unknown = files[~files["name"].isin(found["name"])]
        by_sound = unknown.merge(self._similar(unknown["fingerprint"])).merge(spans)
        unknown = unknown[~unknown["name"].isin(by_sound["name"])]
        by_name = unknown.merge(named, left_on="name", right_on="old_name")
        found = pd.concat([found, by_sound, by_name])[["name", "split", "start", "end"]]
        pairs = clips[["name", "start", "end"]].reset_index(names="clip").merge(found, on="name")
        shared = np.minimum(pairs["end_x"], pairs["end_y"])
        shared -= np.maximum(pairs["start_x"], pairs["start_y"])
        pairs = pairs[shared >= np.minimum(LEAST_OVERLAP, (pairs["end_x"] - pairs["start_x"]) / 2)]
        ranks = pairs["split"].map(RANKS).groupby(pairs["clip"]).min()
        return ranks.map(dict(enumerate(SPLITS))).reindex(clips.index, fill_value="").astype(str)

    def _similar(self, fingerprints: pd.Series) -> pd.DataFrame:
        """Pairs of a `fingerprint` and the `old_fingerprint` that it equals, or else resembles."""
        old = sorted(set(self.rows["fingerprint"]) - {""})
        new = sorted(set(fingerprints).difference(old))
        pairs = [(each, each) for each in set(fingerprints).intersection(old)]
        if new:
            near = similar_pairs(old + new, SAME_SOUND_BITS)[["first", "second"]].to_numpy()
            pairs += [(new[j - len(old)], old[i]) for i, j in near if i < len(old) <= j]
        return pd.DataFrame(pairs, columns=["fingerprint", "old_fingerprint"], dtype=str)

    def over(self, older: "SplitRecord") -> Self:
        """This record, and what `older` says of other audio."""
        rows = older.rows
        is_known = (
            rows["fingerprint"]
            .isin(self.rows["fingerprint"])
            .where(rows["fingerprint"] != "", rows["name"].isin(self.rows["name"]))
        )
        return type(self)(pd.concat([self.rows, rows[~is_known]], ignore_index=True))

    @property
    def used(self) -> Self:
        return type(self)(self.rows[self.rows["used"]])

    def plus(self, other: "SplitRecord") -> Self:
        """Both records whole. Where they disagree, `splits_of` gives the earlier split."""
        return type(self)(pd.concat([self.rows, other.rows], ignore_index=True))

    @classmethod
    def read(cls, path: Path) -> dict[str, Self]:
        """The records in a file, by the settings that each was made with."""
        if not path.is_file():
            return {}
        try:
            types = COLUMNS | {"settings": str}
            table = pd.read_csv(path, sep="\t", dtype=types, usecols=list(types), na_filter=False)
            unpack([each for each in table["fingerprint"] if each])
            if not set(table["split"]) <= set(SPLITS):
                raise ValueError(f"a split must be one of {', '.join(SPLITS)}")
        except ValueError as error:
            raise UserError(
                f"{path}: damaged ({error}). Restore it, or remove it to have the audio split anew."
            ) from None
        return {str(key): cls(rows[list(COLUMNS)]) for key, rows in table.groupby("settings")}

    @staticmethod
    def write(path: Path, records: dict[str, "SplitRecord"]) -> None:
        table = pd.concat(record.rows.assign(settings=key) for key, record in records.items())
        write_text(path, table.to_csv(sep="\t", index=False, lineterminator="\r\n"))

    def encode(self) -> str:
        """For a model file: 60 characters for each file, and no names."""
        rows = self.rows[self.rows["fingerprint"] != ""]
        packed = np.zeros(len(rows), _PACKED)
        packed["seconds"], packed["bits"] = unpack(list(rows["fingerprint"]))
        packed["split"] = rows["split"].map(RANKS)
        packed["start"], packed["end"] = rows["start"], rows["end"]
        # Sorted, so that not even the order of the names is given away.
        return base64.b64encode(b"".join(sorted({row.tobytes() for row in packed}))).decode()

    @classmethod
    def decode(cls, text: str, origin: Path) -> Self:
        try:
            rows = [
                ("", SPLITS[split], True, start, end, pack(seconds, bits.tobytes()))
                for split, start, end, seconds, bits in np.frombuffer(
                    base64.b64decode(text, validate=True), _PACKED
                )
            ]
        except (ValueError, IndexError):
            raise UserError(f"{origin}: its record of its training audio is damaged.") from None
        return cls(pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS))


@dataclass
class SplitHistory:
    """What a new split has to respect, and then what it has decided."""

    earlier: SplitRecord = field(default_factory=SplitRecord)
    """How this recipe has split its audio before."""
    start_model: SplitRecord = field(default_factory=SplitRecord)
    """How the audio of the model that is to be fine-tuned was split."""
    decided: SplitRecord = field(default_factory=SplitRecord)
