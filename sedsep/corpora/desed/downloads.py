"""Stage 0 for DESED: its archives on Zenodo."""

import logging
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from sedsep.corpora.clips import read_fields
from sedsep.corpora.desed import layout
from sedsep.corpora.desed.jams import find_unrendered
from sedsep.corpora.zenodo import Archive, Download, install_missing
from sedsep.errors import UserError

logger = logging.getLogger(__name__)

CHECKSUMS = {"public_eval": "md5:c1bf328257523f7e93244f3c1b160eb4"}
SOUNDBANK = "audio/train/soundbank"
FOR_RENDERING = {"synthetic20", "soundbank", "sins", "tut-scenes-2017-dev"}
"""The downloads that are of no use without Scaper."""
ON_YOUTUBE = (layout.WEAK, layout.UNLABELLED, layout.VALIDATION)


def obtain(
    root: Path,
    synthetic: layout.Year | None = None,
    *,
    download: bool,
    base_url: str | None = None,
    stems: bool = True,
) -> None:
    """Stage 0: the tables, the public evaluation set, and a synthetic set.

    That is the rendered set of 2021 or, with `synthetic=2020`, JAMS and the sounds to render them.
    Without `download`, only archives that lie in `root` are unpacked. Without `stems`, soundscapes
    that have audio need no sounds.
    """
    install_missing(list_downloads(root, synthetic, stems), download, base_url)
    places = [*ON_YOUTUBE, layout.PUBLIC_EVAL, *(release.train for release in layout.RELEASES)]
    if not any(place.has_clips(root) for place in places):
        raise UserError(
            f"{root}: holds neither DESED's audio/ nor its archives. "
            "Correct the path in db.sh, or set it to `downloads`."
        )
    _explain_youtube(root)


def list_downloads(root: Path, synthetic: layout.Year | None, stems: bool) -> list[Download]:
    common = [_tables(root), _public_eval(root)]
    if synthetic != 2020:
        return [*common, _rendered(root, [layout.SYNTHETIC21] if synthetic else layout.RELEASES)]
    sounds = [_soundbank(root), _sins(root), _tut(root)]
    if _has_all_sounds(root, stems):
        sounds = [each for each in sounds if each.was_interrupted]
    return [*common, _jams(root), *sounds]


def _explain_youtube(root: Path) -> None:
    if absent := [f"audio/{place.folders[0]}" for place in ON_YOUTUBE if not place.has_clips(root)]:
        logger.warning(
            "%s has no %s. These clips of YouTube videos (23.4 GB in all) are not redistributed. "
            "sedsep's docs/corpora.md has a command that fetches them. Training works without "
            "them, but not as published.",
            *(root, ", ".join(absent)),
        )


def _tables(root: Path) -> Download:
    return Download(
        "tables",
        root,
        4639776,
        (Archive("audioset_metadata.tar.gz", f"metadata/{layout.WEAK.table}"),),
        licence="see its record",
        size=None,
        on_disk=lambda: all(place.find_table(root) for place in (layout.WEAK, layout.VALIDATION)),
    )


def _public_eval(root: Path) -> Download:
    place, checksum = layout.PUBLIC_EVAL, CHECKSUMS.get("public_eval")
    return Download(
        "public_eval",
        root,
        4560759,
        (Archive("DESED_public_eval.tar.gz", "audio/eval/public", checksum=checksum),),
        licence="CC BY 4.0",
        size=889_698_336,
        on_disk=lambda: bool(place.find_table(root)) and place.has_clips(root),
    )


def _rendered(root: Path, enough: Collection[layout.Synthetic]) -> Download:
    """The set of 2021, which is not needed if any release of `enough` is on disk."""
    return Download(
        "synthetic21",
        root,
        6026841,
        (Archive("dcase_synth.zip", "audio/train/synthetic21_train"),),
        licence="see its record; some sounds are for non-commercial use",
        size=20e9,
        on_disk=lambda: any(release.train.has_clips(root) for release in enough),
    )


def _jams(root: Path) -> Download:
    releases = (layout.SYNTHETIC20, layout.CHALLENGE20)
    return Download(
        "synthetic20",
        root,
        4560938,
        (Archive("DESED_synth_dcase20_train_val_jams.tar.gz", "audio/train/synthetic20_train"),),
        licence="see its record",
        size=None,
        on_disk=lambda: any(release.train.has_clips(root) for release in releases),
    )


def _has_all_sounds(root: Path, stems: bool) -> bool:
    """Whether a set of 2020 is on disk, and each soundscape is rendered or has its sounds."""
    for release in (layout.SYNTHETIC20, layout.CHALLENGE20):
        if release.train.has_clips(root):
            places = {release.train, release.validation}
            return not any(find_unrendered(root, place, stems).blocked for place in places)
    return False


def _soundbank(root: Path) -> Download:
    return Download(
        "soundbank",
        root,
        4307908,
        (Archive("DESED_synth_soundbank.tar.gz", f"{SOUNDBANK}/foreground"),),
        licence="one for each file; some are for non-commercial use",
        size=None,
        on_disk=lambda: _find_soundbank(root) is not None,
    )


def _find_soundbank(root: Path) -> Path | None:
    banks = layout.find_soundbanks(root, "train")
    return next((bank for bank in banks if (bank / "foreground").exists()), None)


def _sins(root: Path) -> Download:
    return _backgrounds(root, "sins", 1247102, "DCASE2018-task5-dev", 23, 42.6e9, {"other"})


def _tut(root: Path) -> Download:
    prefix, scenes = "TUT-acoustic-scenes-2017-development", {"home", "office", "library"}
    return _backgrounds(root, "tut-scenes-2017-dev", 400515, prefix, 10, 10.7e9, scenes)


def _backgrounds(
    root: Path, label: str, record: int, prefix: str, volumes: int, size: float, classes: set[str]
) -> Download:
    """Backgrounds that DESED takes from another corpus: its recordings of `classes`."""
    metadata = f"metadata/train/soundbank/{label}"
    # Scaper takes all sounds from one soundbank, so these join the foregrounds.
    found = _find_soundbank(root)
    bank = found.relative_to(root.absolute()) if found else SOUNDBANK
    into = f"{bank}/background/{label}"

    def wanted() -> set[str]:
        rows = (fields for _, fields in read_fields(root / metadata / "meta.txt"))
        return {PurePosixPath(row[0]).name for row in rows if classes.intersection(row[1:2])}

    audio = (
        Archive(f"{prefix}.audio.{volume}.zip", "*.wav", into, keep=wanted)
        for volume in range(1, volumes + 1)
    )
    return Download(
        label,
        root,
        record,
        (Archive(f"{prefix}.meta.zip", "meta.txt", metadata), *audio),
        licence="its own terms, in its record",
        size=size,
        on_disk=lambda: any((root / into).glob("*.wav")),
    )
