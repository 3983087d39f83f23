"""Where the samples of a WAV, RF64, AIFF, CAF or AU file really end."""

import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sedsep.audio.repair import CutShort, Repair

BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {
    b"RIFF": "little",
    b"RF64": "little",
    b"RIFX": "big",
    b"FORM": "big",
    b"caff": "big",
}
AU_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b".snd": "big", b"dns.": "little"}
MAX_SIZE = 0xFFFF_FFFF
# A program that writes to a pipe cannot know the size, and gives about 2 or 4 GiB.
UNKNOWN_SIZES = (range(0x7EFF_0000, 0x7F01_0000), range(0x7FFF_0000, 0x8001_0000))
MAX_CHUNKS = 1000
MAX_METADATA_BYTES = 2**20
MAX_PADDING_BYTES = 2**15
CHUNK_NAME = re.compile(rb"(?=[A-Za-z_][\w ]{3})")
KNOWN_METADATA = re.compile(
    rb"LIST|JUNK|PAD |FLLR|bext|iXML|axml|_PMX|cue |smpl|guan|wamd|fact|PEAK|COMM|MARK|id3 "
    rb"|ID3[ \x02-\x04]|APET"
)
ID3V1_BYTES = 128


@dataclass(frozen=True)
class _Chunks:
    """A file of chunks: each is a name of four letters, a size, and its contents."""

    descriptor: int
    file_size: int
    byte_order: Literal["little", "big"]
    is_caf: bool

    @property
    def head_bytes(self) -> int:
        """A chunk's name and size. CAF gives sizes in eight bytes, and the others in four."""
        return 12 if self.is_caf else 8

    def read(self, position: int, count: int) -> bytes:
        return os.pread(self.descriptor, count, position)

    def number(self, position: int, width: int = 4) -> int:
        return int.from_bytes(self.read(position, width), self.byte_order)

    def find(self, name: bytes) -> int | None:
        """Where the contents of the first chunk of this name start."""
        position = 8 if self.is_caf else 12
        for _ in range(MAX_CHUNKS):
            if position + self.head_bytes > self.file_size:
                break
            if (head := self.read(position, self.head_bytes))[:4] == name:
                return position + self.head_bytes
            size = int.from_bytes(head[4:], self.byte_order)
            position += self.head_bytes + size + (0 if self.is_caf else size % 2)
        return None

    def only_metadata_from(self, position: int) -> bool:
        """Whether whole chunks lead from `position` to the end of the file, or to an ID3v1 tag."""
        for _ in range(MAX_CHUNKS):
            head, left = self.read(position, self.head_bytes), self.file_size - position
            if left == 0 or (left == ID3V1_BYTES and head.startswith(b"TAG")):
                return True
            size = int.from_bytes(head[4:], self.byte_order)
            if not CHUNK_NAME.match(head) or self.head_bytes + size > left:
                break
            position += self.head_bytes + size
            # Not every writer pads a chunk to an even size.
            position += size % 2 and self.read(position, 1) == b"\0"
        return False

    def samples_end_at(self, position: int) -> bool:
        """Whether what follows `position` is metadata or a disk sector's padding, and not sound."""
        if (left := self.file_size - position) < 8:
            return left >= 0
        return any(
            KNOWN_METADATA.match(self.read(place, 4)) or self.only_metadata_from(place)
            for place in (position, position + 1)
        ) or (left < MAX_PADDING_BYTES and not self.read(position, left).strip(b"\0"))

    def trailing_metadata(self, start: int) -> int:
        """Where the chunks after the samples start, or the end of a file that has none."""
        first = max(start, self.file_size - MAX_METADATA_BYTES)
        tail = self.read(first, self.file_size - first)
        # The size of such a chunk is small, so its highest byte is zero.
        size = rb"...\0" if self.byte_order == "little" else rb"\0"
        candidates = re.finditer(rb"(?s)(?=[A-Za-z_][\w ]{3}%b|TAG)" % size, tail)
        places = (first + match.start() for match in candidates)
        return next(filter(self.only_metadata_from, places), self.file_size)


def read_chunk(path: Path, name: bytes) -> bytes:
    """The contents of a WAV file's chunk of metadata. Empty if the file has none of that name."""
    with path.open("rb") as file:
        chunks = _Chunks(file.fileno(), path.stat().st_size, "little", is_caf=False)
        start = chunks.find(name) if chunks.read(0, 4) == b"RIFF" else None
        if start is None:
            return b""
        return chunks.read(start, min(chunks.number(start - 4), MAX_METADATA_BYTES))


def repair_wav(descriptor: int, file_size: int, magic: bytes) -> Repair | None:
    """None if the header is right. `magic` is the file's first four bytes."""
    chunks = _Chunks(descriptor, file_size, BYTE_ORDERS[magic], is_caf=magic == b"caff")
    start = chunks.find(b"SSND" if magic == b"FORM" else b"data")
    if start is None or start > 16 * MAX_METADATA_BYTES:
        return None
    # Where the header gives the size of the whole file and of its samples, and in how many bytes.
    if chunks.is_caf:
        whole_field, data_field, width = None, start - 8, 8
    elif magic == b"RF64" and (ds64 := chunks.find(b"ds64")):
        whole_field, data_field, width = ds64, ds64 + 8, 8
    else:
        whole_field, data_field, width = 4, start - 4, 4
    stated = chunks.number(data_field, width)
    if chunks.samples_end_at(start + stated):
        return None
    stop = chunks.trailing_metadata(start)
    is_whole = (
        stated <= file_size + 64  # Some writers count the header too.
        or stated >= 2 ** (8 * width) - 2**16
        or any(stated in sizes for sizes in UNKNOWN_SIZES)
        or stop < file_size
        or (whole_field and chunks.number(whole_field, width) == file_size - 8)
    )
    if not is_whole:
        raise CutShort(f"it holds {stop - start} of the {stated} bytes in its header")
    header = bytearray(chunks.read(0, start))
    if stop > MAX_SIZE and width == 4:
        return Repair(_as_rf64(header, stop - start), start, stop) if magic == b"RIFF" else None
    for field, size in (whole_field, stop - 8), (data_field, stop - start):
        if field:
            header[field : field + width] = size.to_bytes(width, chunks.byte_order)
    return Repair(bytes(header), start, stop)


def repair_au(descriptor: int, file_size: int, magic: bytes) -> Repair | None:
    """None if the header is right. Nothing follows the samples of an AU file."""
    head = os.pread(descriptor, 12, 0)
    start, stated = (int.from_bytes(head[at : at + 4], AU_BYTE_ORDERS[magic]) for at in (4, 8))
    # The format's own mark of an unknown size, with which libsndfile reads to the end.
    if stated == MAX_SIZE or start + stated == file_size or start > file_size:
        return None
    if stated > file_size and not any(stated in sizes for sizes in UNKNOWN_SIZES):
        raise CutShort(f"it holds {file_size - start} of the {stated} bytes in its header")
    return Repair(head[:8] + MAX_SIZE.to_bytes(4), 12, file_size)


def _as_rf64(header: bytearray, data_size: int) -> bytes:
    """The header of a WAV file that has outgrown its sizes of four bytes."""
    ds64 = struct.pack("<4sIQQQI", b"ds64", 28, len(header) + 28 + data_size, data_size, 0, 0)
    unknown = MAX_SIZE.to_bytes(4)
    return b"RF64" + unknown + b"WAVE" + ds64 + header[12:-4] + unknown
