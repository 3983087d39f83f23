"""A hand-written set's `set.json`, in which every key may be left out."""

import json
import re
from pathlib import Path

from sedsep.config import validate
from sedsep.corpora.datadir import SetInfo
from sedsep.corpora.kinds import Kind, Use
from sedsep.errors import UserError
from sedsep.labels.files import read_text

TABLE_OF_KIND: dict[Kind, str] = {
    "strong": "events.tsv",
    "weak": "tags.tsv",
    "separation": "stems.tsv",
}
WORDS_OF_USES: dict[tuple[Use, ...], set[str]] = {
    ("train",): {"train", "training"},
    ("validation", "tuning"): {"validation", "valid", "val", "dev"},
    ("test",): {"test", "eval", "evaluation"},
}


def read_info(folder: Path, needs_uses: bool = False) -> SetInfo:
    """By default, the kind follows from the folder's tables, and the uses from its name."""
    path, given = folder / "set.json", _read_keys(folder / "set.json")
    present = [kind for kind, table in TABLE_OF_KIND.items() if (folder / table).exists()]
    kind = given.get("kind", present[0] if present else "unlabelled")
    words = set(re.findall("[a-z]+", folder.name.lower()))
    named = [uses for uses, known in WORDS_OF_USES.items() if words & known]
    if needs_uses and "uses" not in given and len(named) != 1:
        raise UserError(
            f"{folder}: its name does not say what the set is for. Put one of train, validation "
            'and test in the name, or write a set.json such as {"uses": ["train"]}.'
        )
    defaults = {
        "kind": kind,
        "uses": named[0] if len(named) == 1 else (),
        "family": "dry" if kind == "separation" else None,
    }
    if isinstance(given.get("uses"), str):
        given["uses"] = [given["uses"]]
    info = validate(SetInfo, defaults | given, str(path))
    if info.kind == "reviewed":
        raise UserError(
            f"{folder}: a reviewed set cannot be written or edited by hand. Delete it, and correct "
            "the table that the review saved."
        )
    if info.kind in TABLE_OF_KIND and info.kind not in present:
        raise UserError(f"{path}: a {kind} set needs {TABLE_OF_KIND[info.kind]} beside it.")
    if "train" in info.uses and len(set(info.uses)) > 1:
        raise UserError(f"{path}: a set that is trained on cannot be held out too. Split it.")
    if "kind" not in given and not present:
        _refuse_misnamed_labels(folder)
    return info


def _read_keys(path: Path) -> dict:
    try:
        keys = json.loads(read_text(path)) if path.exists() else {}
    except json.JSONDecodeError as error:
        raise UserError(f"{path}:{error.lineno}: not valid JSON: {error.msg}.") from None
    if not isinstance(keys, dict):
        raise UserError(f'{path}: expected keys in braces, such as {{"uses": ["train"]}}.')
    return keys


def _refuse_misnamed_labels(folder: Path) -> None:
    """Labels under another name must not make the set an unlabelled one."""
    tables = sorted(path.name for path in folder.glob("[!.]*.[ct]sv") if path.name != "clips.tsv")
    if tables and (folder / "clips.tsv").exists():
        raise UserError(
            f"{folder / tables[0]}: is not one of a set's tables. Name labels with times "
            'events.tsv, and those without tags.tsv, or put {"kind": "unlabelled"} in set.json.'
        )
