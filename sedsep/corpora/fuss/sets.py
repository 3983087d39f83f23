"""Reading FUSS's example lists into sets."""

from pathlib import Path

from sedsep.corpora.clips import Stem, read_fields, separation_set
from sedsep.corpora.datadir import DataSet, Family, SetInfo, Use
from sedsep.errors import UserError

FOLDERS: dict[Family, str] = {"dry": "ssdata", "reverberant": "ssdata_reverb"}
SPLITS: dict[str, Use] = {"train": "train", "validation": "validation", "eval": "test"}


# The authors' scripts put the mixtures in `fuss_dev/`, and the sounds and rooms in a folder beside
# it. The root may be `fuss_dev/` or the folder that holds both.
BASES = (".", "fuss_dev", "fuss_sources_and_rirs", "../fuss_sources_and_rirs")


def find_folder(root: Path, name: str) -> Path:
    """Where `ssdata`, `ssdata_reverb`, `fsd_data` or `rir_data` lies, or else would be put."""
    places = [root.absolute() / base / name for base in BASES]
    return next((path for path in places if path.is_dir()), places[0])


def example_list(root: Path, family: Family, split: str) -> Path:
    return find_folder(root, FOLDERS[family]) / f"{split}_example_list.txt"


def read_examples(path: Path) -> dict[str, list[Stem]]:
    """Each mixture's name and sources. As in the authors' loader, its own file is not used."""
    examples = {}
    for line, (mixture, *sources) in read_fields(path):
        if not sources:
            raise UserError(
                f"{path}:{line}: expected a mixture and its sources, separated by tabs."
            )
        examples[Path(mixture).name] = [
            Stem("other", "", str(path.parent / source)) for source in sources
        ]
    return examples


def read_sets(root: Path) -> list[DataSet]:
    """`fuss_<dry|reverberant>_<train|validation|eval>`, for each example list below `root`."""
    sets = [
        separation_set(
            f"fuss_{family}_{split}",
            SetInfo(kind="separation", uses=(use,), family=family),
            read_examples(path),
        )
        for family in FOLDERS
        for split, use in SPLITS.items()
        if (path := example_list(root, family, split)).exists()
    ]
    if not any(len(each.clips) for each in sets):
        raise UserError(
            f"{root}: no usable FUSS audio. Looked in ssdata/ and ssdata_reverb/ for "
            f"<{'|'.join(SPLITS)}>_example_list.txt and the sources that they list. "
            "Give the folder that holds ssdata/, or run stage 0."
        )
    return sets
