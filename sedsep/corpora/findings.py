"""Problems in a corpus, gathered so that all of them are told at once."""

from dataclasses import dataclass, field

from sedsep.errors import listed as listed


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
