"""The true length of a FLAC file, from the header of its last frame (RFC 9639)."""

import os
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from sedsep.audio.repair import CutShort, Repair

HEADER_BYTES = 26
"""Up to the end of STREAMINFO's count of samples, which takes the last 36 bits."""
LENGTH_MASK = 2**36 - 1
TAIL_BYTES = (2**15, 2**22)
"""How far from the end to look for the last frames: first near it, then as far as any can be."""
TRAILING_TAGS = (b"TAG", b"APETAGEX", b"ID3")


class _Frame(NamedTuple):
    position: int
    """In the bytes that were searched."""
    first: int
    stop: int
    """The samples that it holds."""


def repair_flac(descriptor: int, file_size: int, start: int) -> Repair | None:
    """None if the header is right. `start` is where the mark `fLaC` is."""
    header = os.pread(descriptor, HEADER_BYTES, start)
    fields = int.from_bytes(header[18:])
    stated, block_size = fields & LENGTH_MASK, int.from_bytes(header[10:12])
    for size in TAIL_BYTES:
        offset = max(start, file_size - size)
        tail = os.pread(descriptor, file_size - offset, offset)
        if last := _last_frame(tail, block_size, stated):
            break
    if last is None or last.stop == stated:
        return None
    length, end = last.stop, len(tail)
    if not _is_whole_frame(tail[last.position :]):
        if stated > length:
            raise CutShort(f"it holds {last.first} of the {stated} samples in its header")
        length, end = last.first, last.position  # The recorder stopped within this frame.
    if not 0 < length <= LENGTH_MASK:
        return None
    corrected = header[:18] + (fields - stated + length).to_bytes(8)
    return Repair(corrected, start + HEADER_BYTES, offset + end)


def _last_frame(tail: bytes, block_size: int, stated: int) -> _Frame | None:
    """Compressed samples can look like a frame header, so one counts only if something agrees."""
    later: dict[int, _Frame] = {}
    for frame in _frames_backwards(tail, block_size):
        if frame.stop in later:
            return later[frame.stop]
        if frame.stop == stated or frame.first == 0:
            return frame
        later[frame.first] = frame
    return None


def _frames_backwards(data: bytes, block_size: int) -> Iterator[_Frame]:
    position = len(data)
    while (position := data.rfind(b"\xff", 0, position)) >= 0:
        is_sync = data[position + 1 : position + 2] in (b"\xf8", b"\xf9")
        if is_sync and (samples := _parse_frame(data[position : position + 16], block_size)):
            yield _Frame(position, *samples)


def _parse_frame(head: bytes, block_size: int) -> tuple[int, int] | None:
    """The first sample of the frame that starts with `head`, and the one after its last."""
    head = head.ljust(16, b"\1")
    size_code, rate_code = divmod(head[2], 16)
    # The frame's number is coded as UTF-8 codes a character.
    ones = 8 - (head[4] ^ 0xFF).bit_length()
    if not size_code or ones in (1, 8):
        return None
    number, end = head[4] & (0x7F >> ones), 4 + max(ones, 1)
    for byte in head[5:end]:
        number = number << 6 | byte & 0x3F
    if size_code in (6, 7):
        samples = int.from_bytes(head[end : end + size_code - 5]) + 1
        end += size_code - 5
    else:
        samples = 192 if size_code == 1 else 144 << size_code if size_code < 6 else 1 << size_code
    end += {12: 1, 13: 2, 14: 2}.get(rate_code, 0)
    if _crc(head[: end + 1], 8, 0x07):
        return None
    counts_samples = head[1] & 1
    first = number if counts_samples else number * block_size
    return first, first + samples


def _is_whole_frame(data: bytes) -> bool:
    """Whether the frame's checksum holds at the end of `data`, or where a tag starts."""
    ends = (len(data), *(data.find(tag) for tag in TRAILING_TAGS), len(data) - 128)
    return any(end > 0 and not _crc(data[:end], 16, 0x8005) for end in ends)


def _crc(data: bytes, bits: int, polynomial: int) -> int:
    """Zero for data that ends in its own checksum."""
    table, mask, crc = _crc_table(bits, polynomial), 2**bits - 1, 0
    for byte in data:
        crc = (crc << 8 & mask) ^ table[crc >> (bits - 8) ^ byte]
    return crc


@cache
def _crc_table(bits: int, polynomial: int) -> list[int]:
    table = [byte << (bits - 8) for byte in range(256)]
    for _ in range(8):
        table = [(crc << 1 & 2**bits - 1) ^ (polynomial * (crc >> (bits - 1))) for crc in table]
    return table
