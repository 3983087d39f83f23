"""Finding files that hold the same samples, whatever their names, headers and containers."""

import hashlib
from collections import Counter
from collections.abc import Iterable

from sedsep.audio.decoder import open_audio
from sedsep.errors import UserError
from sedsep.progress import progress

EXCERPT = 4096
BLOCK = 2**20


def originals(paths: Iterable[str]) -> dict[str, str]:
    """For each path, the first that has the same samples. Silent files are nobody's copy.

    A recorder's files all have one length, so only those whose middles agree are read whole.
    """
    unique = list(dict.fromkeys(paths))
    excerpts = [_digest(path, whole=False) for path in progress(unique, "Looking for copies")]
    counts, firsts, found = Counter(excerpts), dict[str, str](), {}
    for path, excerpt in zip(unique, excerpts, strict=True):
        key = _digest(path, whole=True) if counts[excerpt] > 1 else path
        found[path] = firsts.setdefault(key, path)
    return found


def _digest(path: str, whole: bool) -> str:
    try:
        with open_audio(path) as file:
            digest, is_silent = hashlib.sha256(f"{file.samples}".encode()), whole
            done = 0 if whole else file.samples // 2
            while len(block := file.read(done, BLOCK if whole else EXCERPT)):
                done += len(block)
                digest.update(block.tobytes())
                if not whole:
                    break
                is_silent = is_silent and not block.any()
    except UserError:
        return path
    return path if is_silent else digest.hexdigest()
