"""Telling whether libsndfile's length of an MP3 file can be trusted."""

import os

LENGTH_TAGS = (b"Xing", b"Info")
PADDING_BIT = 2
PROBES = 8
PROBE_BYTES = 2**14


def length_is_a_guess(descriptor: int, start: int, file_size: int, frames: float) -> bool:
    """Whether no tag states the length, and the bit rate varies.

    libsndfile then estimates the number of `frames` from the first one's size, and stops there.
    `start` is where the first frame is.
    """
    head = os.pread(descriptor, 48, start)
    if len(head) < 4 or head[0] != 0xFF or any(tag in head for tag in LENGTH_TAGS):
        return False
    # At a constant rate, every frame starts as the first does, apart from its padding bit.
    marks = [head[:2] + bytes([head[2] & ~PADDING_BIT | bit]) for bit in (0, PADDING_BIT)]
    size = file_size - start
    for index in range(PROBES):
        probe = os.pread(descriptor, PROBE_BYTES, start + size * index // PROBES)
        if sum(map(probe.count, marks)) < 0.9 * frames * len(probe) / size - 2:
            return True
    return False
