"""What a label file says about its recordings. Times are seconds."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

EVENT_COLUMNS = ["filename", "onset", "offset", "event_label"]
TAG_COLUMNS = ["filename", "event_label"]


@dataclass(frozen=True)
class Labels:
    events: pd.DataFrame
    """A row for each event: `EVENT_COLUMNS`, and `confidence` where the file has it."""
    tags: pd.DataFrame
    """Weak labels: `TAG_COLUMNS`, a row for each clip and class. Empty for the other kinds."""
    filenames: list[str]
    """Every recording that is named, with or without events, in order of first appearance."""
    kind: Literal["strong", "weak", "unlabelled"]
    verdicts: pd.DataFrame | None = None
    """From a review: `EVENT_COLUMNS` and `present`. `events` then has only the accepted ones, and
    is not a complete account of any recording."""


_NO_EVENTS = pd.DataFrame(columns=EVENT_COLUMNS).astype({"onset": float, "offset": float})
_NO_TAGS = pd.DataFrame(columns=TAG_COLUMNS)


def no_events() -> pd.DataFrame:
    return _NO_EVENTS.copy()


def no_tags() -> pd.DataFrame:
    return _NO_TAGS.copy()
