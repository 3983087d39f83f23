"""Problems in a corpus, gathered so that all of them are told at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

SHOWN_NAMES = 20


@dataclass
class Findings:
    fatal: list[str] = field(default_factory=list)
    """Errors that would make results wrong."""
    repaired: list[str] = field(default_factory=list)
    """Errors that training can go round, in the way that each message says."""
    warnings: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[str]:
        return list(dict.fromkeys(self.fatal + self.repaired))

    def lines(self) -> list[str]:
        warnings = [f"warning: {message}" for message in dict.fromkeys(self.warnings)]
        return warnings + [f"error: {message}" for message in self.errors]


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - SHOWN_NAMES} more" if len(unique) > SHOWN_NAMES else ""
    return ", ".join(unique[:SHOWN_NAMES]) + more
