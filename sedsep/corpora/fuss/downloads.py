"""Stage 0 for FUSS: its archives on Zenodo."""

from pathlib import Path

from sedsep.corpora.fuss.sets import FOLDERS, find_folder
from sedsep.corpora.zenodo import Archive, Download, install_missing
from sedsep.errors import UserError

RECORD = 3743844
SIZES = {"ssdata": 8_892_152_218, "ssdata_reverb": 7_890_709_248}
CHECKSUMS = {
    "ssdata": "sha256:7f51e4231661aa99150c51d42d3fad30a381a38416dba02c3b81fe217188d005",
    "ssdata_reverb": "sha256:474012562eb7539f8d90acb759584907119606ac396b588d4c99822b73a86b67",
}


def obtain(
    root: Path, remixing: bool = False, *, download: bool, base_url: str | None = None
) -> None:
    """Stage 0: the dry and reverberant mixtures and, for `remixing`, the sounds and rooms.

    Without `download`, only archives that lie in `root` are unpacked.
    """
    downloads = list_downloads(root, remixing)
    install_missing(downloads, download, base_url)
    if not any(each.on_disk() for each in downloads):
        raise UserError(
            f"{root}: holds neither ssdata/ nor FUSS_ssdata.tar.gz. "
            "Correct the path in db.sh, or set it to `downloads`."
        )


def list_downloads(root: Path, remixing: bool) -> list[Download]:
    markers = dict.fromkeys(FOLDERS.values(), "train_example_list.txt")
    if remixing:
        markers |= {"fsd_data": "train/sound", "rir_data": "train/rirs_*"}
    return [_download(root, name, marker) for name, marker in markers.items()]


def _download(root: Path, name: str, marker: str) -> Download:
    return Download(
        name,
        root,
        RECORD,
        (Archive(f"FUSS_{name}.tar.gz", marker, name, CHECKSUMS.get(name)),),
        licence="CC BY 4.0",
        size=SIZES.get(name),
        on_disk=lambda: any(find_folder(root, name).glob(marker)),
    )
