"""Small recordings and labels, as a user might have them."""

import zlib

import numpy as np
import soundfile

HEADER = "filename\tonset\toffset\tevent_label\n"


def record(path, seconds, rate=16000):
    """Noise that differs from file to file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(zlib.crc32("/".join(path.parts[-2:]).encode()))
    soundfile.write(path, random.uniform(-0.2, 0.2, round(seconds * rate)), rate)
    return path


def write_events(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(HEADER + "".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path
