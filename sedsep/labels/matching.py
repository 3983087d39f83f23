"""Which recording a name in a label file means, and which class a name that a user typed."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from sedsep.errors import UserError
from sedsep.labels.cells import clean_label, is_audio_name

Parts = tuple[str, ...]


def match_names(names: Iterable[str], recordings: Iterable[str]) -> dict[str, str]:
    """Map `names` to `recordings`, which are paths below a folder. Unmatched names are left out.

    An exact match comes first; then the same path, whatever its audio suffix, slashes and Unicode
    form; then a path that ends with the other, as `D:/field/siteA/a.wav` does with `siteA/a.wav`.
    """
    known = dict.fromkeys(recordings)
    by_path: dict[Parts, list[str]] = defaultdict(list)
    by_ending: dict[Parts, list[str]] = defaultdict(list)
    for recording in known:
        parts = _parts(recording)
        by_path[parts].append(recording)
        for ending in _endings(parts):
            by_ending[ending].append(recording)

    matches = {}
    for name in dict.fromkeys(names):
        if name in known:
            matches[name] = name
            continue
        parts = _parts(name)
        shorter = (by_path[ending] for ending in _endings(parts) if ending in by_path)
        if candidates := by_path.get(parts) or by_ending.get(parts) or next(shorter, None):
            matches[name] = _choose(name, candidates)
    return _drop_namesakes(matches)


def find_class(name: str, classes: Sequence[str]) -> int:
    """The position of `name` among a model's classes, in any letter case that leaves no doubt."""
    typed, folded = clean_label(name).casefold(), [each.casefold() for each in classes]
    if name in classes:
        return classes.index(name)
    if folded.count(typed) == 1:
        return folded.index(typed)
    close = [each for each in folded if typed in each] or difflib.get_close_matches(typed, folded)
    similar = [each for each in classes if each.casefold() in close]
    advice = "`sedsep info MODEL` lists its classes."
    if similar:
        advice = f"Did you mean {' or '.join(map(repr, similar[:6]))}?"
    raise UserError(f"The model has no class {name!r}. {advice}")


def stem(name: str) -> str:
    """The file's name without folders or audio suffix. Names that match have the same stem."""
    return "".join(_parts(name)[-1:])


def _suffix(name: str) -> str:
    return name[name.rindex(".") :].lower() if is_audio_name(name) else ""


def _parts(name: str) -> Parts:
    path = unicodedata.normalize("NFC", name[: len(name) - len(_suffix(name))])
    path = path.replace("\xa0", " ")
    return tuple(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


def _endings(parts: Parts) -> list[Parts]:
    """The path without its first folders, longest first."""
    return [parts[start:] for start in range(1, len(parts))]


def _choose(name: str, candidates: list[str]) -> str:
    if len({_parts(candidate) for candidate in candidates}) == 1:
        candidates = [c for c in candidates if _suffix(c) == _suffix(name)] or candidates
    if len(candidates) > 1:
        more = f" or {len(candidates) - 5} others" if len(candidates) > 5 else ""
        raise UserError(
            f"The name {name} could mean {' or '.join(candidates[:5])}{more}. "
            "Give its folder and suffix in the labels."
        )
    return candidates[0]


def _drop_namesakes(matches: dict[str, str]) -> dict[str, str]:
    """Prevent `siteA/a.wav` and `siteB/a.wav` from both matching a recording `a.wav`."""
    claims: dict[str, dict[Parts, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, recording in matches.items():
        claims[recording][_parts(name)].append(name)
    for recording, paths in claims.items():
        if len(paths) == 1:
            continue
        own = _parts(recording)
        longer = sorted((path for path in paths if len(path) > len(own)), key=len)
        for first, second in pairwise(longer):
            if own not in paths and second[-len(first) :] != first:
                raise UserError(
                    f"The names {paths[first][0]} and {paths[second][0]} could each mean "
                    f"{recording}. Name the recordings from a folder that holds both."
                )
        if own in paths:
            for name in (name for path in longer for name in paths[path]):
                del matches[name]
    return matches
