"""When a recording began, from its header or its name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path, PureWindowsPath
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import guano
import soundfile

from sedsep.audio.wav_header import read_chunk
from sedsep.errors import UserError

# AudioMoth and Song Meter. A Song Meter whose clock follows GPS has a dollar sign in the middle.
NAME_TIME = re.compile(r"(?<!\d)((?:19|20)\d{6})[_$](\d{6})(?!\d)")
AUDIOMOTH_TRIGGERED = re.compile(r"\d{8}_\d{6}T\.\w+$")
AUDIOMOTH_COMMENT = re.compile(r"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4}) \((UTC[^)]*)\)")
UTC_OFFSET = re.compile(r"(?i)(?:UTC|GMT)?(?:([+-])(0?\d|1[0-4])(?::?(00|15|30|45))?)?")
MAX_DISAGREEMENT = timedelta(minutes=1)


@dataclass(frozen=True)
class Header:
    """What a recorder wrote into a file about time."""

    start: datetime | None = None
    time_expansion: int = 1
    """How many times slower than life the file plays. Some bat detectors slow their sound."""


def read_header(path: Path) -> Header:
    """From GUANO metadata, or else from an AudioMoth's comment."""
    try:
        fields = guano.GuanoFile.from_string(read_chunk(path, b"guan"), strict=False)
    except ValueError:
        fields = {}
    # A value that GUANO's parser cannot read stays a string.
    start, expansion = fields.get("Timestamp"), fields.get("TE")
    return Header(
        start if isinstance(start, datetime) else _audiomoth_start(path),
        expansion if isinstance(expansion, int) and expansion > 0 else 1,
    )


def _audiomoth_start(path: Path) -> datetime | None:
    try:
        with soundfile.SoundFile(path) as file:
            if match := AUDIOMOTH_COMMENT.search(file.comment):
                start = datetime.strptime(match[1], "%H:%M:%S %d/%m/%Y")
                return start.replace(tzinfo=parse_zone(match[2]))
    except (soundfile.LibsndfileError, ValueError, UserError):
        pass
    return None


def recording_start(name: str, header: Header, source: str | None = None) -> datetime:
    """The time of the first sample, with a zone if the header has one.

    `source` is "name" or "header". By default either will do, and they must agree.
    """
    if AUDIOMOTH_TRIGGERED.search(name):
        raise UserError(
            "an AudioMoth's triggered file leaves out its silences, so times in it are not clock "
            "times. Expand it with the AudioMoth Configuration App, and detect again"
        )
    named = None if source == "header" else _start_in_name(name)
    stamped = None if source == "name" else header.start
    if named and stamped and abs(stamped.replace(tzinfo=None) - named) > MAX_DISAGREEMENT:
        raise UserError(
            "the name and the header give different times. Choose with --clock name or "
            "--clock header"
        )
    if start := stamped or named:
        return start
    raise UserError(
        "no clock time. Expected a name such as 20240601_140505.wav or, with --audio, a GUANO or "
        "AudioMoth header"
    )


def _start_in_name(name: str) -> datetime | None:
    times = set(NAME_TIME.findall(PureWindowsPath(name).name))
    try:
        return datetime.strptime("".join(times.pop()), "%Y%m%d%H%M%S") if len(times) == 1 else None
    except ValueError:
        return None


def parse_zone(text: str) -> tzinfo:
    """`UTC`, an offset such as `UTC-3:30`, or a place such as `Europe/Oslo`."""
    if text and (match := UTC_OFFSET.fullmatch(text)):
        sign, hours, minutes = match.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if sign == "-" else offset)
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(
            f"{text!r} is not a time zone. Give UTC, an offset such as UTC-5 or UTC+5:30, or a "
            "place such as Europe/Oslo."
        ) from None


def in_zone(start: datetime, recorder_zone: tzinfo | None) -> datetime:
    """`start`, in the recorder's zone if it states none of its own."""
    if start.tzinfo or not recorder_zone:
        return start
    start = start.replace(tzinfo=recorder_zone)
    if start.utcoffset() != start.replace(fold=1).utcoffset():
        raise UserError(
            f"began in an hour that the clocks of {recorder_zone} repeated or skipped. Give "
            "--recorder-timezone as an offset, such as UTC+2"
        )
    return start


def counting_zone(starts: Mapping[str, datetime], wanted: tzinfo | None) -> tzinfo | None:
    """The zone whose hours and days are counted. None means that no recording states one."""
    examples = {start.utcoffset(): name for name, start in starts.items()}
    if None in examples and (wanted or len(examples) > 1):
        raise UserError(
            f"{examples[None]}: its time has no zone, so cannot be converted. Say how the "
            "recorder's clock was set, as in --recorder-timezone UTC."
        )
    if wanted or not examples or None in examples:
        return wanted
    zones = {timezone(offset): name for offset, name in examples.items() if offset is not None}
    if len(zones) > 1:
        described = " and ".join(f"{name} is in {zone}" for zone, name in list(zones.items())[:2])
        raise UserError(f"{described}. Choose the zone to count in, as in --timezone Europe/Oslo.")
    return next(iter(zones))
