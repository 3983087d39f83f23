"""The validation report of a corpus. Problems are gathered, so that all are reported at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class ValidationReport:
    fatal: list[str] = field(default_factory=list)
    """Errors that would make results wrong."""
    repaired: list[str] = field(default_factory=list)
    """Errors that do not stop a recipe. Each message says what is done instead."""
    warnings: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[str]:
        return list(dict.fromkeys(self.fatal + self.repaired))

    def lines(self) -> list[str]:
        warnings = [f"warning: {message}" for message in dict.fromkeys(self.warnings)]
        return warnings + [f"error: {message}" for message in self.errors]

    @contextmanager
    def collecting(self, logger: logging.Logger) -> Iterator[None]:
        """Put `logger`'s warnings in this report instead of the log."""

        def collect(record: logging.LogRecord) -> bool:
            if record.levelno == logging.WARNING:
                self.warnings.append(record.getMessage())
            return record.levelno != logging.WARNING

        logger.addFilter(collect)
        try:
            yield
        finally:
            logger.removeFilter(collect)
