"""The error that users see."""

from collections.abc import Iterable

SHOWN_NAMES = 20


class UserError(Exception):
    """A fault in input, configuration or environment, which the user can put right.

    Commands print it without a traceback, so it names the file, the cause and the remedy.
    """


def counted(number: int, noun: str) -> str:
    """A number and its noun for a message: "1 job", "2,000 jobs"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    """Names for a message, cut short if there are many."""
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - SHOWN_NAMES} more" if len(unique) > SHOWN_NAMES else ""
    return ", ".join(unique[:SHOWN_NAMES]) + more
