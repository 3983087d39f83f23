"""FUSS, the Free Universal Sound Separation corpus."""

from pathlib import Path

from sedsep.corpora.clips import Stem, read_fields, separation_set
from sedsep.corpora.datadir import DataSet, Family, SetInfo, Use
from sedsep.corpora.parts import Archive, Part, obtain_parts
from sedsep.errors import UserError

FOLDERS: dict[Family, str] = {"dry": "ssdata", "reverberant": "ssdata_reverb"}
SPLITS: dict[str, Use] = {"train": "train", "validation": "validation", "eval": "test"}

RECORD = 3743844
SIZES = {"ssdata": 8_892_152_218, "ssdata_reverb": 7_890_709_248}
CHECKSUMS = {
    "ssdata": "sha256:7f51e4231661aa99150c51d42d3fad30a381a38416dba02c3b81fe217188d005",
    "ssdata_reverb": "sha256:474012562eb7539f8d90acb759584907119606ac396b588d4c99822b73a86b67",
}


def find_folder(root: Path, name: str) -> Path:
    """`ssdata` and its like lie in the root or in `fuss_dev`, as the authors' scripts have it."""
    nested = root / "fuss_dev" / name
    return (nested if nested.is_dir() and not (root / name).is_dir() else root / name).absolute()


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


def obtain(
    root: Path, remixing: bool = False, *, download: bool, base_url: str | None = None
) -> None:
    """Stage 0: the dry and reverberant mixtures and, for `remixing`, the sounds and rooms.

    Without `download`, only archives that lie in `root` are unpacked.
    """
    markers = dict.fromkeys(FOLDERS.values(), "train_example_list.txt")
    if remixing:
        markers |= {"fsd_data": "train/sound", "rir_data": "train/rirs_*"}
    parts = [_part(root, name, marker) for name, marker in markers.items()]
    obtain_parts(root, parts, download, base_url)
    if not any(part.on_disk() for part in parts):
        raise UserError(
            f"{root}: holds neither ssdata/ nor FUSS_ssdata.tar.gz. "
            "Correct the path in db.sh, or set it to `downloads`."
        )


def _part(root: Path, name: str, marker: str) -> Part:
    return Part(
        name,
        RECORD,
        (Archive(f"FUSS_{name}.tar.gz", marker, name, CHECKSUMS.get(name)),),
        licence="CC BY 4.0",
        size=SIZES.get(name),
        on_disk=lambda: any(find_folder(root, name).glob(marker)),
    )
