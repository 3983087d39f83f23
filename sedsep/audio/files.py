"""Finding, reading and writing audio files. Waveforms are mono float32 arrays."""

import io
import logging
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sedsep.audio.channels import MonoReader, kept_channel
from sedsep.audio.decoder import open_audio
from sedsep.errors import listed
from sedsep.files import atomic

logger = logging.getLogger(__name__)

AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf"),
    *(".ogg", ".oga", ".opus", ".mp3", ".mp2", ".au", ".snd", ".sph", ".nist", ".gsm", ".vox"),
    *(".voc", ".paf", ".svx", ".8svx", ".iff", ".sf", ".ircam", ".avr", ".htk", ".pvf", ".sds"),
    *(".sd2", ".wve", ".xi", ".mpc"),
    # Decoded by FFmpeg.
    *(".m4a", ".m4b", ".aac", ".wma", ".amr", ".3gp", ".wv", ".ape", ".ac3", ".webm", ".mka"),
    # Wildlife Acoustics' own formats, which are found so that they are reported as unreadable.
    *(".wac", ".w4v"),
}


@dataclass(frozen=True)
class AudioInfo:
    sample_rate: int
    samples: int
    channels: int

    @property
    def duration(self) -> float:
        return self.samples / self.sample_rate


def find_audio(folder: Path, quiet: bool = False) -> list[Path]:
    """The audio files below `folder`, sorted. Unless `quiet`, warnings name what is skipped."""
    found, skipped = [], defaultdict(list)
    for path, reason in _walk(folder, ()):
        if reason:
            name = path.relative_to(folder).as_posix()
            # Each suffix has its own line, so that a thousand label files hide no other file.
            skipped[reason, path.suffix.lower()].append(name if name.isprintable() else repr(name))
        else:
            found.append(path)
    for (reason, _), names in () if quiet else skipped.items():
        logger.warning("%s: skipped %s (%s).", folder, listed(names), reason)
    return found


def _walk(folder: Path, parents: tuple[Path, ...]) -> Iterator[tuple[Path, str]]:
    """Each entry below `folder`, with the reason to skip it, which is empty for an audio file."""
    parents = (*parents, folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            # macOS's and sedsep's own hidden files are not the user's, so are not mentioned.
            if not path.name.startswith(("._", ".DS_Store")) and not (
                path.name.endswith(".resume") or ".partial" in path.name
            ):
                yield path, "hidden"
        elif not os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises for a closed link
            yield path, "" if path.suffix.lower() in AUDIO_SUFFIXES else "not an audio suffix"
        elif path.is_symlink() and any(each.is_relative_to(path.resolve()) for each in parents):
            yield path, "a link to a folder above it"
        else:
            try:
                yield from _walk(path, parents)
            except OSError as error:
                yield path, f"cannot be listed: {error.strerror}"


def audio_info(path: Path | str) -> AudioInfo:
    with open_audio(path) as decoder:
        return AudioInfo(decoder.sample_rate, decoder.samples, decoder.channels)


def read_audio(
    path: Path | str,
    sample_rate: int,
    start: float = 0.0,
    duration: float | None = None,
    channel: int | None = None,
) -> np.ndarray:
    """Read `duration` seconds from `start`, at `sample_rate`: the mix, or the kept `channel`."""
    with open_audio(path) as decoder:
        rate = decoder.sample_rate
        count = decoder.samples if duration is None else round(duration * rate)
        mono = MonoReader(decoder, path, kept_channel(decoder, channel))
        return resample(mono.read(round(start * rate), count), rate, sample_rate)


def resample(waveform: np.ndarray, rate: float, new_rate: float) -> np.ndarray:
    return waveform if rate == new_rate else soxr.resample(waveform, rate, new_rate)


def fit_length(waveform: np.ndarray, samples: int) -> np.ndarray:
    """Cut the end, or pad it with zeros."""
    if len(waveform) >= samples:
        return waveform[:samples]
    return np.pad(waveform, (0, samples - len(waveform)))


def write_audio(
    path: Path, waveform: np.ndarray, sample_rate: int, subtype: str = "PCM_16"
) -> None:
    # Encoded in memory, since libsndfile does not say why a write to disk has failed.
    encoded = io.BytesIO()
    soundfile.write(encoded, waveform, sample_rate, subtype, format=path.suffix[1:])
    with atomic(path) as partial:
        partial.write_bytes(encoded.getbuffer())
