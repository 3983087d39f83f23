"""The text of one cell: parsing numbers, cleaning labels, and escaping spreadsheet formulas."""

import math
import re
import unicodedata

from sedsep.audio.files import AUDIO_SUFFIXES

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "-"]
"""How R, pandas and people leave out a time. As the label of an event, these are just text."""

_AUDIO_SUFFIXES = tuple(AUDIO_SUFFIXES)
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
_GROUPED = re.compile(r"\d{1,3}([,.'\u2019\s])\d{3}(?:\1\d{3})*(?!\1)(?:[.,]\d+)?")
_UNIT = re.compile(r"(?<=[\d.])\s?(?:s|secs?|seconds?)$")
_FORMULA = re.compile(r"'*[-=+@]")
# Names that the reader would strip, or take for a comment, JSON or a row of totals.
_MISREAD_NAME = re.compile(r"""'*([\s#`]|\\$|[\[{]\s*[][{"']|(?i:(grand )?totals?:?)$)""")
_LONGEST_NUMBER = 100


def is_audio_name(text: str) -> bool:
    return text.lower().endswith(_AUDIO_SUFFIXES)


def parse_number(text: str) -> float:
    """`1.5`, `1,5`, `1.234,5`, `1.5 s` or `0:01:02.5` as a number; NaN for anything else."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        if len(text) > _LONGEST_NUMBER:
            return math.nan
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = clock.groups("0")
        return round(3600 * int(hours) + 60 * int(minutes) + parse_number(seconds), 9)
    if grouped := _GROUPED.fullmatch(text):
        return parse_number(text.replace(grouped[1], ""))
    if unit := _UNIT.search(text):
        return parse_number(text[: unit.start()])
    return math.nan


def parse_confidence(text: str) -> float:
    """A number, or a percentage as a fraction."""
    return parse_number(text[:-1].strip()) / 100 if text.endswith("%") else parse_number(text)


def is_number(text: str) -> bool:
    return math.isfinite(parse_number(text))


def clean_label(text: str) -> str:
    """Normalise accents and spaces, so that labels that look the same are equal."""
    return unicodedata.normalize("NFC", " ".join(unescape_formula(text).split()))


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run.

    A plain file name such as `-4gqARaEJE_0_10.wav` is harmless, and other tools need it unchanged.
    """
    is_plain_name = is_audio_name(text) and re.fullmatch(r"-[\w./-]+", text)
    return f"'{text}" if _FORMULA.match(text) and not is_plain_name else text


def escape_name(text: str) -> str:
    """Escape a recording's name, so that neither a spreadsheet nor the reader misreads it."""
    return f"'{text}" if _MISREAD_NAME.match(text) else escape_formula(text)


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def unescape_name(text: str) -> str:
    is_escaped = text.startswith("'") and _MISREAD_NAME.match(text)
    return text[1:] if is_escaped else unescape_formula(text)
