"""Stage 0 for DESED: its archives on Zenodo, and what has to come from elsewhere."""

import logging
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from sedsep.corpora.clips import read_fields
from sedsep.corpora.desed import layout
from sedsep.corpora.desed.jams import survey
from sedsep.corpora.zenodo import Archive, Part, begun, obtain_parts
from sedsep.errors import UserError

logger = logging.getLogger(__name__)

CHECKSUMS = {"public_eval": "md5:c1bf328257523f7e93244f3c1b160eb4"}
SOUNDBANK = "audio/train/soundbank"
ON_YOUTUBE = (layout.WEAK, layout.UNLABELLED, layout.VALIDATION)


def obtain(
    root: Path, synthetic: layout.Year | None = None, *, download: bool, base_url: str | None = None
) -> None:
    """Stage 0: the tables, the public evaluation set, and a synthetic set.

    That is the rendered set of 2021 or, with `synthetic=2020`, JAMS and the sounds to render them.
    Without `download`, only archives that lie in `root` are unpacked.
    """
    parts = [_tables(root), _public_eval(root)]
    if synthetic == 2020:
        complete = _needs_no_sounds(root)
        sounds = [_soundbank(root), _sins(root), _tut(root)]
        parts += [_jams(root), *(part for part in sounds if not complete or begun(root, part))]
    else:
        parts.append(_rendered(root, [layout.SYNTHETIC21] if synthetic else layout.RELEASES))
    obtain_parts(root, parts, download, base_url)
    places = [*ON_YOUTUBE, layout.PUBLIC_EVAL, *(release.train for release in layout.RELEASES)]
    if not any(place.has_clips(root) for place in places):
        raise UserError(
            f"{root}: holds neither DESED's audio/ nor its archives. "
            "Correct the path in db.sh, or set it to `downloads`."
        )
    _explain_youtube(root)


def _explain_youtube(root: Path) -> None:
    if absent := [f"audio/{place.folders[0]}" for place in ON_YOUTUBE if not place.has_clips(root)]:
        logger.warning(
            "%s has no %s. These clips of YouTube videos (23.4 GB in all) are not redistributed. "
            "The `desed` Python package fetches them, with desed.download_audioset_data(%r), and "
            "lists those that have vanished in missing_files_<set>.tsv, which DESED's organisers "
            "supply on request (https://github.com/turpaultn/DESED). Training works without them, "
            "but not as published.",
            *(root, ", ".join(absent), str(root)),
        )


def _tables(root: Path) -> Part:
    return Part(
        "tables",
        4639776,
        (Archive("audioset_metadata.tar.gz", f"metadata/{layout.WEAK.table}"),),
        licence="see its record",
        size=None,
        on_disk=lambda: all(place.find_table(root) for place in (layout.WEAK, layout.VALIDATION)),
    )


def _public_eval(root: Path) -> Part:
    place, checksum = layout.PUBLIC_EVAL, CHECKSUMS.get("public_eval")
    return Part(
        "public_eval",
        4560759,
        (Archive("DESED_public_eval.tar.gz", "audio/eval/public", checksum=checksum),),
        licence="CC BY 4.0",
        size=889_698_336,
        on_disk=lambda: bool(place.find_table(root)) and place.has_clips(root),
    )


def _rendered(root: Path, enough: Collection[layout.Synthetic]) -> Part:
    """The set of 2021, which is not needed where one of the releases `enough` is on disk."""
    return Part(
        "synthetic21",
        6026841,
        (Archive("dcase_synth.zip", "audio/train/synthetic21_train"),),
        licence="see its record; some sounds are for non-commercial use",
        size=20e9,
        on_disk=lambda: any(release.train.has_clips(root) for release in enough),
    )


def _jams(root: Path) -> Part:
    releases = (layout.SYNTHETIC20, layout.CHALLENGE20)
    return Part(
        "synthetic20",
        4560938,
        (Archive("DESED_synth_dcase20_train_val_jams.tar.gz", "audio/train/synthetic20_train"),),
        licence="see its record",
        size=None,
        on_disk=lambda: any(release.train.has_clips(root) for release in releases),
    )


def _needs_no_sounds(root: Path) -> bool:
    """Whether a set of 2020 is on disk, and rendered or ready to be."""
    for release in (layout.SYNTHETIC20, layout.CHALLENGE20):
        if release.train.has_clips(root):
            places = {release.train, release.validation}
            return not any(survey(root, place, stems=True)[1] for place in places)
    return False


def _soundbank(root: Path) -> Part:
    return Part(
        "soundbank",
        4307908,
        (Archive("DESED_synth_soundbank.tar.gz", f"{SOUNDBANK}/foreground"),),
        licence="one for each file; some are for non-commercial use",
        size=None,
        on_disk=lambda: bool(layout.find(root, f"{SOUNDBANK}/foreground")),
    )


def _sins(root: Path) -> Part:
    return _backgrounds(root, "sins", 1247102, "DCASE2018-task5-dev", 23, 42.6e9, {"other"})


def _tut(root: Path) -> Part:
    prefix, scenes = "TUT-acoustic-scenes-2017-development", {"home", "office", "library"}
    return _backgrounds(root, "tut-scenes-2017-dev", 400515, prefix, 10, 10.7e9, scenes)


def _backgrounds(
    root: Path, label: str, record: int, prefix: str, volumes: int, size: float, classes: set[str]
) -> Part:
    """The recordings of `classes` in another corpus, which DESED may not bundle."""
    metadata = f"metadata/train/soundbank/{label}"
    # Scaper takes all sounds from one soundbank, so these join the foregrounds.
    banks = [folder.parent for folder in layout.find(root, f"{SOUNDBANK}/foreground")]
    bank = banks[0].relative_to(root.absolute()) if banks else SOUNDBANK
    into = f"{bank}/background/{label}"

    def wanted() -> set[str]:
        rows = (fields for _, fields in read_fields(root / metadata / "meta.txt"))
        return {PurePosixPath(row[0]).name for row in rows if classes.intersection(row[1:2])}

    audio = (
        Archive(f"{prefix}.audio.{volume}.zip", "*.wav", into, keep=wanted)
        for volume in range(1, volumes + 1)
    )
    return Part(
        label,
        record,
        (Archive(f"{prefix}.meta.zip", "meta.txt", metadata), *audio),
        licence="its own terms, in its record",
        size=size,
        on_disk=lambda: any((root / into).glob("*.wav")),
    )
