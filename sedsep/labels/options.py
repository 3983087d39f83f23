"""What a user can say about how label files are to be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

SOFT_LABEL_THRESHOLD = 0.5


@dataclass(frozen=True)
class LabelOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The heading of the column for a role, such as `{"onset": "t0"}`. Without a header, columns
    are numbered from "1". An empty heading says that no column has the role."""
    classes: Sequence[str] = ()
    """Read only these classes. Empty means all."""
    min_confidence: float | None = None
    """Leave out rows with a lower confidence; 0 keeps all. By default, soft labels need
    `SOFT_LABEL_THRESHOLD` and a detector's output is kept whole."""
    skip_missing_audio: bool = False
    """Leave out the labels of recordings that are absent, where that would be an error."""
