"""The orders in which detections can be reviewed."""

import numpy as np
import pandas as pd

ORDERS = ("sample", "confidence", "doubt", "time")
GOLDEN_RATIO = (1 + 5**0.5) / 2


def ordered(detections: pd.DataFrame, order: str) -> np.ndarray:
    """Row numbers. Without confidences, `sample` is spread over time instead."""
    table = detections.reset_index(drop=True).sort_values(["filename", "onset"], kind="stable")
    confidence = table["confidence"]
    if order == "sample":
        keys = _sampling_keys(table)
    elif order == "time":
        return table.index.to_numpy()
    else:
        keys = -confidence if order == "confidence" else (confidence - 0.5).abs()
    return keys.sort_values(kind="stable").index.to_numpy()


def _sampling_keys(table: pd.DataFrame) -> pd.Series:
    """Keys whose lowest few, however many, are spread evenly over classes and confidences.

    Steps of the golden ratio around a circle never cluster, and from a random start each detection
    is equally likely to come early. So the share that is accepted estimates the precision.
    """
    ranked = table.sort_values(["event_label", "confidence"], kind="stable").index
    start = np.random.default_rng(len(table)).random()
    return pd.Series((start + GOLDEN_RATIO * np.arange(len(table))) % 1, ranked)
