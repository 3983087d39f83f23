"""Progress on standard error: a bar in a terminal, plain lines in a job's log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Lines:
    """Turns each redraw of a bar into a line of its own."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)

    def flush(self) -> None:
        pass


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A tqdm bar that stays out of sight for work that ends quickly."""
    if sys.stderr.isatty():
        options |= {"delay": 0.5, "dynamic_ncols": True}
    else:
        layout = "{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}{postfix}]"
        options |= {
            "file": _Lines(),
            "delay": 10,
            "mininterval": 10,
            "miniters": 1,
            "bar_format": layout,
        }
    return tqdm(items, description, **options)
