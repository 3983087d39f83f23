"""Opening an audio file of any format, at its true length."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile

from sedsep.audio.flac_header import repair_flac
from sedsep.audio.mp3_header import length_is_a_guess
from sedsep.audio.repair import CutShort, Repair, RepairedFile
from sedsep.audio.wav_header import AU_BYTE_ORDERS, BYTE_ORDERS, repair_au, repair_wav
from sedsep.errors import UserError
from sedsep.limits import check_recording

# libsndfile reads what there is of a file that was cut short, and says so only in its log.
_W64_SIZES = re.compile(r"\briff : (\d+) \(should be (\d+)\)")
_NIST_SAMPLES = re.compile(rb"^sample_count -i (\d+)", re.MULTILINE)
_OGG_WITHOUT_END = "lacks an end-of-stream bit"
_UNKNOWN_LENGTH = 2**63 - 1
# Tags, such as a cover picture, can follow an MP3's last frame.
_MAX_UNREAD_SHARE = 0.05
_MAX_UNREAD_BYTES = 4096


class Decoder(Protocol):
    sample_rate: int
    samples: int
    """In an MP3 file this may be an estimate."""
    channels: int
    warnings: list[str]
    """What was found wrong with the file so far, and was worked around."""

    def read(self, first: int, count: int) -> np.ndarray:
        """Float32 `[sample, channel]`. It is shorter than `count` at the end of the file."""


@contextmanager
def open_audio(path: Path | str) -> Iterator[Decoder]:
    """A failure, now or while decoding, becomes a `UserError` that names the file."""
    with ExitStack() as stack:
        try:
            # Opening a named pipe would otherwise wait for a writer.
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(f"{path}: no such file.") from None
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}.") from None
        stack.callback(os.close, descriptor)
        try:
            decoder = _open_decoder(path, descriptor, stack)
        except CutShort as error:
            raise UserError(
                f"{path}: cut short: {error}. "
                "Copy it again, or save what there is with an audio editor."
            ) from None
        check_recording(path, decoder.sample_rate, decoder.samples, decoder.channels)
        yield decoder


def _open_decoder(path: Path | str, descriptor: int, stack: ExitStack) -> Decoder:
    status = os.fstat(descriptor)
    if stat.S_ISDIR(status.st_mode):
        raise UserError(f"{path}: is a folder, not an audio file.")
    if not stat.S_ISREG(status.st_mode):
        raise UserError(f"{path}: is a stream. Save it to a file first.")
    repair = _find_repair(descriptor, status.st_size)

    def by_contents() -> _Sequential:
        # libsndfile closes a descriptor that it cannot read, so it gets one of its own.
        os.lseek(descriptor, 0, os.SEEK_SET)
        source = RepairedFile(descriptor, repair) if repair else os.dup(descriptor)
        return stack.enter_context(_Sequential(source))

    def by_suffix() -> _Sequential:
        return stack.enter_context(_Sequential(os.fsencode(path)))

    try:
        decoder = _Libsndfile(path, by_contents, descriptor)
    except soundfile.LibsndfileError as error:
        # A few formats, such as GSM and VOX, have no header to be known by.
        with suppress(soundfile.LibsndfileError, TypeError):
            return _Libsndfile(path, by_suffix, None)
        from sedsep.audio.ffmpeg import open_with_ffmpeg  # av is slow to import.

        if other := open_with_ffmpeg(path, stack):
            return other
        raise UserError(
            f"{path}: not readable as audio: {error.error_string} "
            "Convert it to WAV or FLAC, or copy it again."
        ) from None
    if decoder.format == "MP3":
        frames = decoder.samples / (1152 if decoder.sample_rate >= 32000 else 576)
        if length_is_a_guess(descriptor, _id3_size(descriptor), status.st_size, frames):
            from sedsep.audio.ffmpeg import open_with_ffmpeg

            return open_with_ffmpeg(path, stack, "mp3") or decoder
    if repair:
        decoder.warnings.append(
            f"{path}: its header gives a wrong length, or none. "
            f"Using the {decoder.samples / decoder.sample_rate:g} s that it holds."
        )
    return decoder


def _find_repair(descriptor: int, file_size: int) -> Repair | None:
    if (magic := os.pread(descriptor, 4, 0)) in BYTE_ORDERS:
        return repair_wav(descriptor, file_size, magic)
    if magic in AU_BYTE_ORDERS:
        return repair_au(descriptor, file_size, magic)
    start = _id3_size(descriptor)
    is_flac = os.pread(descriptor, 4, start) == b"fLaC"
    return repair_flac(descriptor, file_size, start) if is_flac else None


def _id3_size(descriptor: int) -> int:
    """The bytes of the tag at a file's start, if any. It gives them in four times seven bits."""
    if not (head := os.pread(descriptor, 10, 0)).startswith(b"ID3"):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))


class _Sequential(soundfile.SoundFile):
    """soundfile seeks after each read from a seekable file, which disturbs an MP3 decoder."""

    def seekable(self) -> bool:
        return False


class _Libsndfile:
    def __init__(
        self, path: Path | str, open_file: Callable[[], _Sequential], descriptor: int | None
    ) -> None:
        self._path, self._open_file, self._descriptor = path, open_file, descriptor
        self._file = file = open_file()
        self._position = 0
        self.format = file.format
        self.sample_rate, self.samples, self.channels = file.samplerate, file.frames, file.channels
        self.warnings: list[str] = []
        if self.samples == _UNKNOWN_LENGTH:
            raise CutShort("it states no length, and its end is damaged")
        if self.format == "OGG" and _OGG_WITHOUT_END in file.extra_info:
            self.warnings.append(
                f"{path}: has no end mark, so may be cut short. Using what there is."
            )
        sizes = self.format == "W64" and _W64_SIZES.search(file.extra_info)
        if sizes and int(sizes[2]) + 64 < int(sizes[1]) < 2**62:
            raise CutShort(f"it holds {sizes[2]} of the {sizes[1]} bytes in its header")
        if self.format == "NIST" and descriptor is not None:
            count = _NIST_SAMPLES.search(os.pread(descriptor, 1024, 0))
            # Some programs count the samples of all channels together.
            if count and self.samples < int(count[1]) != self.samples * self.channels:
                raise CutShort(
                    f"it holds {self.samples} of the {int(count[1])} samples in its header"
                )

    def read(self, first: int, count: int) -> np.ndarray:
        if (count := min(count, self.samples - first)) <= 0:
            return np.empty((0, self.channels), np.float32)
        try:
            if first != self._position:
                self._seek(first)
            block = self._read(count)
        except soundfile.LibsndfileError as error:
            raise UserError(
                f"{self._path}: damaged or cut short after {first / self.sample_rate:.0f} s: "
                f"{error.error_string.removeprefix('Error : ')} Copy it again, or leave it out."
            ) from None
        if len(block) < count or self._position == self.samples:
            self._check_end()
        return block

    def _seek(self, sample: int) -> None:
        # In a compressed file, libsndfile's seeks are exact only before it has decoded anything.
        if sample < self._position or (self._position and self.format == "OGG"):
            self._file.close()
            self._file, self._position = self._open_file(), 0
        if not sample or not soundfile.SoundFile.seekable(self._file):
            # Codecs such as GSM can only be read from their start.
            while self._position < sample and len(self._read(min(sample - self._position, 2**20))):
                pass
            return
        # Start a second early: an MP3 frame borrows bits from earlier ones, and libsndfile lands
        # milliseconds off when it seeks into the last page of an Ogg file.
        lead = min(sample, self.sample_rate) if self.format in ("MP3", "OGG") else 0
        self._position = self._file.seek(sample - lead)
        if lead:
            self._read(lead)

    def _read(self, count: int) -> np.ndarray:
        if self._file.subtype == "PCM_16":
            # NumPy scales 16-bit integers far faster than libsndfile.
            block = self._file.read(count, dtype="int16", always_2d=True) * np.float32(2**-15)
        else:
            block = self._file.read(count, dtype="float32", always_2d=True)
        self._position += len(block)
        return block

    def _check_end(self) -> None:
        found, stated = self._position / self.sample_rate, self.samples / self.sample_rate
        shortfall = f"{self._path}: ends after {found:.2f} s of the {stated:.2f} s in its header."
        if not found or (found < stated and self.format != "MP3"):
            raise UserError(f"{shortfall} Was it cut short? Copy it again, or leave it out.")
        if self.format != "MP3" or self._descriptor is None:
            return
        size = os.fstat(self._descriptor).st_size
        position = os.lseek(self._descriptor, 0, os.SEEK_CUR)
        if found < 0.99 * stated - 0.1:
            self.warnings.append(f"{shortfall} Using what there is.")
        elif size - position > _MAX_UNREAD_SHARE * size + _MAX_UNREAD_BYTES:
            self.warnings.append(
                f"{self._path}: only {position / size:.0%} of it was decoded, which is {found:.2f} "
                "s. If it is longer, its header is wrong: convert it to WAV or FLAC."
            )
