"""Progress on standard error: a bar in a terminal, plain lines in a job's log."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    """Without tqdm's monitor thread and its lock between processes, which forks would share."""

    monitor_interval = 0
    _lock = threading.RLock()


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
        defaults: dict[str, Any] = {"delay": 0.5, "dynamic_ncols": True}
    else:
        layout = "{desc}: {n_fmt}/{total_fmt} [{elapsed}<{remaining}{postfix}]"
        defaults = {
            "file": _Lines(),
            "delay": 10,
            "mininterval": 10,
            "position": 0,
            "bar_format": layout,
        }
    options = {"miniters": 1, "iterable": items, "desc": description} | defaults | options
    return _Bar(**options)
