"""Raw samples from a pipe: 16 bits, mono and little-endian."""

import logging
import re
from collections.abc import Iterator
from io import BufferedIOBase

import numpy as np

from sedsep.errors import UserError

logger = logging.getLogger(__name__)

BLOCK_BYTES = 2**16
HEAD_BYTES = 40
FILE_SIGNATURES = (
    *(b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"fLaC", b"OggS", b"caff", b".snd", b"NIST"),
    *(b"ID3\x02", b"ID3\x03", b"ID3\x04", b"\x1aE\xdf\xa3"),
)
# An MP3's first two bytes are also a likely sample, so it is known by its encoder's tag.
MP3_START = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{11,34}(Xing|Info)", re.DOTALL)


def read_pcm(pipe: BufferedIOBase, origin: str) -> Iterator[np.ndarray]:
    """Blocks of int16, each as soon as it has arrived."""
    held = pipe.read(HEAD_BYTES)
    if len(held) < 2:
        raise UserError(f"{origin}: is empty: it gave no samples.")
    if held.startswith(FILE_SIGNATURES) or held[4:8] == b"ftyp" or MP3_START.match(held):
        raise UserError(
            f"{origin}: starts like an audio file, and raw samples are expected. Give the file's "
            "name, or convert it: `ffmpeg -i - -f s16le -ac 1 -ar RATE -`. arecord takes `-t raw`."
        )
    while True:
        # A pipe may deliver half a sample.
        whole = len(held) // 2
        yield np.frombuffer(held, "<i2", whole)
        held = held[2 * whole :]
        if not (more := pipe.read1(BLOCK_BYTES)):
            break
        held += more
    if held:
        logger.warning("%s: ends in the middle of a sample. Are its samples 16-bit?", origin)
