"""What label tables call their columns."""

import re

# For each role, groups of headings from the most to the least specific. Only the first group
# that a table uses counts, and two columns from one group must agree.
HEADINGS = {
    "filename": [
        "filename, filenames, fname",
        "begin path",
        "begin file",
        "file, audio file, sound file, sound files, wav file, audio filename, file path, path",
        "recording, audio, clip",
    ],
    "onset": [
        "onset, event onset, onset time",
        "begin time, start time, begin, start",
    ],
    "offset": [
        "offset, event offset, offset time",
        "end time, stop time, end, stop",
    ],
    "event_label": [
        "event label, event labels",
        "label, labels, annotation, annotations, class, classes, class name, tag, tags, species, "
        "species code, common name, scientific name, call type, sound type, sound event",
        "event, category, sound, call, type",
    ],
    "duration": ["duration, length, delta time"],
    "confidence": ["confidence", "score, probability"],
    "selection": ["selection"],
    "file_offset": ["file offset"],
    "remarks": ["remarks, notes, note, comments, comment"],
}

_DECORATION = re.compile(r"(?<=[\W_])(?:s|secs?|seconds)\W*$|[\W_]")


def plain(heading: str) -> str:
    """Without case, punctuation or a unit of seconds: `Begin Time (s)` is `begintime`."""
    return _DECORATION.sub("", heading.lower())


_ROLES = {
    plain(heading): (role, rank)
    for role, groups in HEADINGS.items()
    for rank, group in enumerate(groups)
    for heading in group.split(",")
}


def find_roles(header: list[str]) -> dict[str, list[int]]:
    """For each role in `header`, the positions of the columns with the best claim to it."""
    claims: dict[str, dict[int, list[int]]] = {}
    for position, heading in enumerate(header):
        if known := _ROLES.get(plain(heading)):
            role, rank = known
            claims.setdefault(role, {}).setdefault(rank, []).append(position)
    return {role: ranks[min(ranks)] for role, ranks in claims.items()}


def suggests_time(heading: str) -> bool:
    """Whether an unknown column, such as `onset_ms`, seems to time events."""
    return bool(re.search("onset|offset|start|begin|stop|^end|^tm(in|ax)|^from$", plain(heading)))
