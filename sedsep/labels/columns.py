"""Which column of a label table has which role."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

# For each role, groups of headings from the most to the least specific. Only the first group
# that a table uses counts, and two columns from one group must agree.
HEADINGS = {
    "filename": [
        "filename, filenames, fname",
        "begin path",
        "begin file",
        "file, audio file, sound file, sound files, wav file, audio filename, file path, path",
        "recording, audio, clip",
        "in file, source file, input file, wav, wav path, wav filename, audio path, segment id",
    ],
    "folder": ["folder, subfolder, directory"],
    "onset": [
        "onset, event onset, onset time",
        "begin time, start time, begin, start",
        "begin time ss.msec",
        "begin time hh:mm:ss.ms",
    ],
    "offset": [
        "offset, event offset, offset time",
        "end time, stop time, end, stop",
        "end time ss.msec",
        "end time hh:mm:ss.ms",
    ],
    "duration": ["duration, length, delta time", "duration ss.msec", "duration hh:mm:ss.ms"],
    "event_label": [
        "event label, event labels",
        "label, labels, annotation, annotations, class, classes, class name, tag, tags, species, "
        "species code, common name, scientific name, call type, sound type, sound event",
        "event, category, sound, call, type",
        "manual id, auto id",
        "top1match",
    ],
    "confidence": ["confidence", "score, probability", "soft label, prob, conf, likelihood"],
    "present": ["present, presence, is present", "correct"],
    "selection": ["selection"],
    "file_offset": ["file offset"],
    "end_file": ["end path", "end file"],
    "remarks": ["remarks, notes, note, comments, comment"],
}

# Programs whose headings mean something else in other tables: the headings by which each is
# recognised, in lower case, and the columns that it uses for these roles.
TOOLS = {
    "Audition": ({"name", "start", "duration", "time format"}, {"event_label": "name"}),
    "crowsetta": (
        {"label", "notated_path", "annot_path"},
        {"filename": "notated_path", "event_label": "label"},
    ),
    "DAS": ({"name", "start_seconds", "stop_seconds"}, {"event_label": "name"}),
    "Kaleidoscope": ({"in file", "offset", "duration"}, {"onset": "offset"}),
}

Roles = dict[str, list[int]]
"""For each role, the positions of the columns that have it."""

_DECORATION = re.compile(r"(?<=[\W_])(?:s|secs?|seconds)\W*$|[\W_]")
_MILLISECONDS = re.compile(r"(?<![a-z.])(ms|msecs?|milliseconds)\W*$")
_MINUTES = re.compile(r"\(mins?\)$|(?<![a-z])minutes\W*$")


@lru_cache(maxsize=4096)
def normalise(heading: str) -> str:
    """Remove case, punctuation and a unit of seconds: `Begin Time (s)` becomes `begintime`."""
    return _DECORATION.sub("", heading.lower())


_RANKED_ROLES = {
    normalise(heading): (role, rank)
    for role, groups in HEADINGS.items()
    for rank, group in enumerate(groups)
    for heading in group.split(",")
}


def usual_role(heading: str) -> str:
    """The role of a known heading, or an empty string."""
    return _RANKED_ROLES.get(normalise(heading), ("", 0))[0]


def find_tool(header: Sequence[str]) -> str:
    """The entry of `TOOLS` that wrote `header`, or an empty string."""
    headings = {heading.strip(" *").lower() for heading in header}
    tool = next((tool for tool, (signature, _) in TOOLS.items() if signature <= headings), "")
    # With more columns than DAS writes, `name` might as well be the recording's.
    return "" if tool == "DAS" and headings - {*TOOLS[tool][0], "channel", ""} else tool


def find_column(header: Sequence[str], heading: str) -> list[int]:
    """The columns that a user's `heading` means. One without a heading goes by its number."""
    if not heading:
        return []
    headings = [text.strip() or str(number) for number, text in enumerate(header, 1)]
    exact = [i for i, text in enumerate(headings) if text == heading]
    return exact or [i for i, text in enumerate(headings) if normalise(text) == normalise(heading)]


def find_roles(header: Sequence[str], *choices: Mapping[str, str]) -> Roles:
    """Give roles by the known headings, then by each of `choices`, a heading for a role."""
    claims: dict[str, dict[int, list[int]]] = {}
    for position, heading in enumerate(header):
        if known := _RANKED_ROLES.get(normalise(heading)):
            role, rank = known
            claims.setdefault(role, {}).setdefault(rank, []).append(position)
    tool_choice = TOOLS[tool][1] if (tool := find_tool(header)) else {}
    for rank, choice in enumerate((tool_choice, *choices), 1):
        for role, heading in choice.items():
            if positions := find_column(header, heading):
                # A column loses its usual role, unless Begin Time is to be the file offset too.
                for ranks in claims.values() if role != "file_offset" else ():
                    for claimed in ranks.values():
                        claimed[:] = set(claimed) - set(positions)
                claims.setdefault(role, {})[-rank] = positions
            elif not heading and role != "filename":
                claims.pop(role, None)
    best = {role: [ranks[r] for r in sorted(ranks) if ranks[r]] for role, ranks in claims.items()}
    return {role: sorted(groups[0]) for role, groups in best.items() if groups}


def suggests_time(heading: str) -> bool:
    """Whether an unknown column, such as `onset_ms`, seems to hold the times of events."""
    return bool(
        re.search("onset|offset|start|begin|stop|^end|^tm(in|ax)|^from$", normalise(heading))
    )


def seconds_per_unit(heading: str) -> float | None:
    """The unit of time that `heading` states. None for samples or frames, whose rate is unknown."""
    heading = heading.strip().lower()
    if re.search("samp|frame", heading):
        return None
    return 0.001 if _MILLISECONDS.search(heading) else 60 if _MINUTES.search(heading) else 1
