"""Splits and groups that users give: by the names of folders, or in a table."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path, PurePosixPath

import pandas as pd

from sedsep.errors import UserError, listed
from sedsep.labels.files import read_table
from sedsep.labels.matching import match_names
from sedsep.labels.table import Column, Table
from sedsep.splits import SPLITS

SYNONYMS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "dev", "development"], "validation"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation"], "test"),
}
UNUSED = "none"
"""In a table's column `split`, this leaves a file out."""
HEADINGS = {"split": ("split", "subset", "partition", "set"), "group": ("group",)}

Warn = Callable[[str], None]


def split_named(name: str) -> str:
    """The split that a folder or a cell names, such as `Val` or `test_set`. Empty if none."""
    return SYNONYMS.get(re.sub(r"[ _-]?(set|split|data)$", "", name.strip().lower()), "")


def splits_of_folders(paths: Iterable[str]) -> list[str]:
    """For each relative path, the split that its outermost such folder names, or nothing."""
    splits = [
        next(filter(None, map(split_named, PurePosixPath(path).parts[:-1])), "") for path in paths
    ]
    # Without a folder to hold anything out, `train` may as well hold the sounds of trains.
    return splits if set(splits) - {"train", ""} else [""] * len(splits)


def with_training_split(given: pd.Series) -> pd.Series:
    """DCASE's `dev` beside `eval` is the data to train and validate on."""
    return given.replace("validation", "train") if set(given) == {"validation", "test"} else given


def apply_splits_table(
    audio: pd.DataFrame, path: Path, kinds: pd.Series, warn: Warn
) -> pd.DataFrame:
    """Sets `given` and `group` from the table of `--splits`, and adds `is_grouped`.

    The table names the `recording` or the `path` of a row of `audio`. What it does not list is left
    out, unless it lists nothing of that kind: it may be about events and not backgrounds, say.
    """

    def match(names: list[str]) -> dict[str, str]:
        matches = match_names(names, audio["recording"])
        others = [name for name in names if name not in matches]
        return matches | match_names(others, filter(None, audio["path"]))

    table = _read_splits_table(path, match, warn)
    keys = audio["recording"].where(audio["recording"].isin(table.index), audio["path"])
    is_listed = keys.isin(table.index)
    is_missing = ~is_listed & is_listed.groupby(kinds).transform("any")
    if is_missing.any():
        warn(
            f"Left out, since {path} does not list them: {listed(audio['recording'][is_missing])}."
        )
    rows = table.reindex(keys, fill_value="").set_axis(audio.index)
    audio = audio.assign(
        given=rows["split"].where(rows["split"] != "", audio["given"]),
        group=rows["group"].where(rows["group"] != "", audio["group"]),
        is_grouped=rows["group"] != "",
    )
    audio = audio[~is_missing & (audio["given"] != UNUSED)]
    if audio.empty:
        raise UserError(f"{path}: leaves out all the audio. Give some the split train.")
    return audio


def read_groups(path: Path, recordings: Collection[str]) -> dict[str, str]:
    """Each recording's group, from a table such as that of `--splits`. It may list others too."""
    table = _read_splits_table(path, lambda names: match_names(names, recordings), lambda _: None)
    groups = table["group"].reindex(list(recordings), fill_value="")
    if len(missing := groups.index[groups == ""]):
        raise UserError(f"{path}: gives no group for {listed(missing)}. Fill the column `group`.")
    return groups.to_dict()


def _read_splits_table(
    path: Path, match: Callable[[list[str]], dict[str, str]], warn: Warn
) -> pd.DataFrame:
    """The columns `split` and `group`, either of which may be blank, indexed by recording.

    `match` maps the names in the table to the recordings that they mean.
    """
    if path.is_dir():
        raise UserError(f"{path}: is a folder. Give a table with filename, and split or group.")
    table = read_table(path)
    columns = {role: _column(table, role) for role in HEADINGS}
    if "filename" not in table.roles or all(column is None for column in columns.values()):
        raise UserError(
            f"{path}: needs a header with the column filename, and split or group or both."
        )
    rows = pd.DataFrame({"filename": table.names("filename")})
    for role, column in columns.items():
        rows[role] = "" if column is None else column.map(str, object)
    written, is_named = rows["split"], rows["filename"] != ""
    table.refuse(
        (~is_named & (written + rows["group"] != "")).to_numpy(),
        lambda _: "this row has no filename. Add it, or remove the row.",
    )
    rows["split"] = [UNUSED if cell.lower() == UNUSED else split_named(cell) for cell in written]
    table.refuse(
        ((rows["split"] == "") & (written != "")).to_numpy(),
        lambda row: f"{written[row]!r} is not a split. Write {', '.join(SPLITS)} or {UNUSED}.",
    )
    matches = match(list(rows["filename"][is_named].unique()))
    if not matches:
        raise UserError(f"{path}: names none of the audio files. Write each file's name or path.")
    rows["recording"] = rows["filename"].map(matches).fillna("")
    if len(absent := rows["filename"][is_named & (rows["recording"] == "")]):
        warn(f"{path}: {len(absent)} rows name no usable audio, such as {absent.iloc[0]}.")
    is_matched = rows["recording"] != ""
    table.refuse(
        (
            is_matched
            & rows.duplicated("recording")
            & ~rows.duplicated(["recording", "split", "group"])
        ).to_numpy(),
        lambda row: f"an earlier row gives {rows['filename'][row]} another split or group.",
    )
    return rows[is_matched].drop_duplicates("recording").set_index("recording")[list(HEADINGS)]


def _column(table: Table, role: str) -> Column | None:
    headings = [heading.strip().lower().removesuffix("s") for heading in table.header]
    found = next((headings.index(each) for each in HEADINGS[role] if each in headings), None)
    return None if found is None else Column.of(table.cells[:, found])
