"""Decoding what libsndfile cannot, such as M4A, with the FFmpeg that comes with PyAV."""

import os
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np

from sedsep.errors import UserError

# Not all of FFmpeg's formats: a playlist would make it open other files and network addresses.
FORMATS = "mov,aac,asf,amr,wv,ape,ac3,eac3,matroska,ogg,caf"
MAX_PADDING_SECONDS = 0.2
"""How much shorter than stated a stream may be, since encoders count their own delay."""

_counted_lengths: dict[tuple[str, int, int], int] = {}


def open_with_ffmpeg(
    path: Path | str, stack: ExitStack, formats: str = FORMATS
) -> "FFmpegDecoder | None":
    """None if FFmpeg finds no audio in the file. `stack` closes it."""
    try:
        container = stack.enter_context(_open(path, formats))
    except (av.FFmpegError, UnicodeError):
        return None
    streams = container.streams.audio
    if not (streams and (codec := streams[0].cctx) and codec.rate and codec.channels):
        return None
    decoder = FFmpegDecoder(path, formats, streams[0], "mp4" in container.format.name)
    stack.callback(decoder.close)
    return decoder


def _open(path: Path | str, formats: str) -> av.container.InputContainer:
    name = f"file:{Path(path).absolute()}"
    options = {"format_whitelist": formats, "protocol_whitelist": "file"}
    return av.open(name, "r", container_options=options)


class FFmpegDecoder:
    """The first audio stream of a file."""

    def __init__(
        self, path: Path | str, formats: str, stream: av.AudioStream, is_mp4: bool
    ) -> None:
        self._path, self.sample_rate, self.channels = path, stream.cctx.rate, stream.cctx.channels
        self._formats = formats
        self.warnings: list[str] = []
        self._frames = self._decode(0)
        self._start, self._held = 0, np.empty((0, self.channels), np.float32)
        # Only MP4 states its length exactly. The others' may be a guess from the bit rate.
        if is_mp4 and stream.duration and stream.time_base:
            self.samples = round(stream.duration * stream.time_base * self.sample_rate)
        else:
            status = Path(path).stat()
            key = os.fspath(path), status.st_size, status.st_mtime_ns
            if key not in _counted_lengths:
                _counted_lengths[key] = sum(len(samples) for _, samples in self._decode(0))
            self.samples = _counted_lengths[key]

    def close(self) -> None:
        self._frames.close()

    def read(self, first: int, count: int) -> np.ndarray:
        block = np.zeros((max(0, min(count, self.samples - first)), self.channels), np.float32)
        stop = first + len(block)
        if len(block) and not self._start <= first <= self._start + 4 * self.sample_rate:
            # Start a second early, since a frame depends on earlier ones.
            self.close()
            self._start, self._held = max(0, first - self.sample_rate), self._held[:0]
            self._frames = self._decode(self._start)
        while len(block):
            low, high = max(first, self._start), min(stop, self._start + len(self._held))
            if low < high:
                block[low - first : high - first] = self._held[low - self._start :][: high - low]
            if high == stop:
                break
            if (frame := next(self._frames, None)) is None:
                if self.samples - high > MAX_PADDING_SECONDS * self.sample_rate:
                    raise self._damaged("it ends before the length in its header")
                break
            self._start, self._held = frame
        return block

    def _decode(self, start: int) -> Generator[tuple[int, np.ndarray], None, None]:
        """Each frame's first sample and its `[sample, channel]`, from `start` or just before."""
        try:
            with _open(self._path, self._formats) as container:
                stream = container.streams.audio[0]
                to_float = av.AudioResampler("flt", stream.cctx.layout, self.sample_rate)
                origin, position = 0.0, 0
                frames = container.decode(stream)
                if start and stream.time_base and (head := next(frames, None)):
                    origin = head.time or 0.0
                    seconds = origin + start / self.sample_rate
                    container.seek(int(seconds / stream.time_base), stream=stream)
                    frames = container.decode(stream)
                for index, frame in enumerate(frames):
                    if start and not index:
                        position = round(((frame.time or 0.0) - origin) * self.sample_rate)
                    for converted in to_float.resample(frame):
                        yield position, converted.to_ndarray().reshape(-1, self.channels)
                        position += converted.samples
        except (av.FFmpegError, ValueError) as error:
            raise self._damaged(getattr(error, "strerror", None) or str(error)) from None

    def _damaged(self, cause: str) -> UserError:
        return UserError(
            f"{self._path}: damaged or cut short: {cause}. Copy it again, or leave it out."
        )
