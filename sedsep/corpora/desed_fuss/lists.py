"""The authors' lists of which DESED soundscape goes with which FUSS mixture."""

from pathlib import Path, PurePosixPath

from sedsep.corpora.clips import Stem, read_fields, separation_set
from sedsep.corpora.datadir import DataSet, SetInfo, Use
from sedsep.corpora.desed import layout as desed_layout
from sedsep.corpora.fuss.sets import example_list, read_examples
from sedsep.corpora.pairing import PAIRED_USES
from sedsep.errors import UserError

LIST_NAME = "FUSS_DESED_2_{}_mixture_bg_fg_list.txt"
LIST_USES: dict[str, tuple[Use, ...]] = {**PAIRED_USES, "eval": ("test",)}


def read_lists(folder: Path, desed_root: Path, fuss_root: Path) -> list[DataSet]:
    """`paired_<train|validation|eval>`, for each of the authors' lists in `folder`.

    A list holds the paths of the machine that made it; they are looked up below the roots.
    """
    sets = [
        separation_set(
            f"paired_{split}",
            SetInfo(kind="separation", uses=uses, family="paired"),
            _read_list(path, desed_root, example_list(fuss_root, "dry", split)),
        )
        for split, uses in LIST_USES.items()
        if (path := folder / LIST_NAME.format(split)).exists()
    ]
    if not sets:
        raise UserError(f"{folder}: holds no {LIST_NAME.format('<train|validation|eval>')}.")
    return sets


def _read_list(path: Path, desed_root: Path, fuss_list: Path) -> dict[str, list[Stem]]:
    examples = read_examples(fuss_list)
    moved: dict[PurePosixPath, Path] = {}

    def expand(field: str) -> list[Stem]:
        slot, _, written = field.partition(":")
        file = PurePosixPath(written)
        if slot == "FUSS_mixture":
            if file.name not in examples:
                raise ValueError(f"{file.name} is not in {fuss_list}")
            return examples[file.name]
        if slot not in ("BG_DSD", "FG_DSD"):
            raise ValueError(f"'{field}' starts with none of BG_DSD:, FG_DSD:, FUSS_mixture:")
        if (soundscapes := file.parent.parent) not in moved:
            moved[soundscapes] = _relocate(soundscapes, desed_root)
        # Take the role from the name: the lists put every background except SINS under FG_DSD.
        if stem := desed_layout.parse_stem(moved[soundscapes].joinpath(*file.parts[-2:])):
            return [stem]
        raise ValueError(f"'{file.name}' is not named like foreground0_Dog.wav")

    mixtures: dict[str, list[Stem]] = {}
    for line, (index, *fields) in read_fields(path):
        try:
            if not fields or f"{index}.wav" in mixtures:
                raise ValueError("expected a new index, then class:path fields, separated by tabs")
            mixtures[f"{index}.wav"] = [stem for field in fields for stem in expand(field)]
        except ValueError as error:
            raise UserError(f"{path}:{line}: {error}.") from None
    return mixtures


def _relocate(folder: PurePosixPath, desed_root: Path) -> Path:
    """`/anywhere/audio/train/...` below this machine's root if it is there, else as written."""
    _, audio, below = f"/{folder}".rpartition("/audio/")
    found = desed_layout.find(desed_root, f"audio/{below}") if audio else []
    return found[0] if found else Path(folder).absolute()
