"""The error that users see."""

from collections.abc import Iterable

SHOWN_NAMES = 20


class UserError(Exception):
    """A fault in input, configuration or environment, which the user can put right.

    Commands print it without a traceback, so it names the file, the cause and the remedy.
    """


def listed(names: Iterable[str]) -> str:
    """Names for a message, cut short if there are many."""
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - SHOWN_NAMES} more" if len(unique) > SHOWN_NAMES else ""
    return ", ".join(unique[:SHOWN_NAMES]) + more
