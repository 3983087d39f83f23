"""DESED's synthetic soundscapes as JAMS: their labels, and which are still to be rendered."""

import logging
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sedsep.corpora.clips import make_table
from sedsep.corpora.desed import layout
from sedsep.corpora.provider import Render
from sedsep.errors import UserError
from sedsep.files import read_json
from sedsep.labels.events import Labels, no_tags
from sedsep.progress import progress
from sedsep.soundscapes.scene import Event, clean_events

logger = logging.getLogger(__name__)


class _Description(NamedTuple):
    events: list[Event]
    sounds: list[Path]
    """For each source, its file below a soundbank: `<role>/<label>/<name>`."""


def _describe(jams: Path) -> _Description:
    try:
        annotation = next(a for a in read_json(jams)["annotations"] if a["namespace"] == "scaper")
        events, sounds = [], []
        for source in annotation["data"]:
            onset, value = source["time"], source["value"]
            sounds.append(Path(value["role"], *PurePosixPath(value["source_file"]).parts[-2:]))
            if value["role"] == "foreground":
                label = layout.class_of(value["label"])
                events.append(Event(onset, onset + source["duration"], label))
        duration = annotation["sandbox"]["scaper"]["duration"]
        return _Description(clean_events(events, duration), sounds)
    except (OSError, AttributeError, KeyError, StopIteration, TypeError, ValueError) as error:
        raise UserError(
            f"{jams}: not in Scaper's JAMS format ({error!r}). Unpack it again, or remove it."
        ) from None


def labels_from_jams(files: Sequence[Path]) -> Labels:
    """The table that DESED's own tools would write for these soundscapes."""
    events = {f"{jams.stem}.wav": _describe(jams).events for jams in progress(files, "JAMS")}
    table = make_table("events", [(name, *event) for name in events for event in events[name]])
    if set(layout.CLASSES) <= set(table.event_label):
        # The official soundscapes of 2021 also hold sounds outside the ten classes.
        table = table[table.event_label.isin(layout.CLASSES)]
    return Labels(table, no_tags(), list(events), "strong")


def sounds_in(files: Sequence[Path]) -> set[Path]:
    """The sources of these soundscapes, each as `<role>/<label>/<name>` below a soundbank."""
    return {sound for jams in progress(files, "JAMS") for sound in _describe(jams).sounds}


class Unrendered(NamedTuple):
    renders: list[Render]
    """The JAMS files whose sounds are all on disk."""
    blocked: dict[Path, Path]
    """Each of the others, and a sound that it lacks."""


def find_unrendered(root: Path, place: layout.SetPaths, stems: bool) -> Unrendered:
    """A set's JAMS files that have no audio yet or, if `stems` are wanted, not all of those."""
    # Until DESED's tools split it, the training soundbank holds the validation sounds too.
    splits = dict.fromkeys((place.table.partition("/")[0], "train"))
    banks = [bank for split in splits for bank in layout.find_soundbanks(root, split)]
    renders, blocked = [], {}
    for jams in place.find_files(root, ".jams"):
        audio = jams.with_suffix(".wav")
        if audio.exists() and not stems:
            continue
        sounds = _describe(jams).sounds
        if audio.exists() and len(layout.list_stems(layout.stems_folder(audio))) >= len(sounds):
            continue
        absent = {bank: [s for s in sounds if not (bank / s).exists()] for bank in banks}
        if bank := next((bank for bank in banks if not absent[bank]), None):
            renders.append(Render(jams, audio, bank / "foreground", bank / "background"))
        else:
            blocked[jams] = min(absent.values(), key=len, default=sounds)[0]
    return Unrendered(renders, blocked)


def unrendered_sets(
    root: Path, synthetic: layout.Year | None, stems: bool
) -> dict[layout.SetPaths, Unrendered]:
    """What is left to render in the chosen release's training and validation sets.

    The audio of 2021 is published with reverberation, so stems would not add up to it.
    """
    if not (release := layout.choose_synthetic(root, synthetic)):
        return {}
    places = dict.fromkeys((release.train, release.validation))
    return {place: find_unrendered(root, place, stems and release.year == 2020) for place in places}


def pending_renders(
    root: Path, synthetic: layout.Year | None = None, stems: bool = True
) -> list[Render]:
    """The JAMS files that lack their audio or `stems`, and whose sounds are on disk."""
    pending = []
    for place, (renders, blocked) in unrendered_sets(root, synthetic, stems).items():
        pending += renders
        if blocked:
            jams, sound = next(iter(blocked.items()))
            message = (
                f"{jams.parent}: {len(blocked):,} JAMS files cannot be rendered because sounds are "
                f"missing: {jams.name} needs audio/train/soundbank/{sound}. Stage 0 obtains the "
                "soundbank for the synthetic set of 2020."
            )
            if not renders and not place.find_files(root, ".wav"):
                raise UserError(message)
            logger.warning(message)
    return pending
