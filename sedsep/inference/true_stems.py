"""What a detector would find if separation were perfect: a bound on what fusion can gain."""

import numpy as np
import pandas as pd

from sedsep.inference.pipeline import Pipeline
from sedsep.training.devices import to_device

BACKGROUND_DB = -15.0
"""Some background is left in, because the detector has never heard an event without any."""


def scores_from_stems(pipeline: Pipeline, table: pd.DataFrame, stems: np.ndarray) -> np.ndarray:
    """`[1, frame, class]` for one clip: each true event is heard alone, and scores are max-pooled.

    `table` has the `role` of each of `stems`, `[stem, sample]`.
    """
    background = stems[table["role"] == "background"].sum(0) * 10 ** (BACKGROUND_DB / 20)
    events = stems[table["role"] == "foreground"]
    clips = events + background if len(events) else background[None]
    return pipeline.frame_scores(to_device(clips, pipeline.device)).max(0, keepdims=True)
