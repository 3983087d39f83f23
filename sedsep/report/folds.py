"""The scores of a cross-validation."""

from pathlib import Path

import pandas as pd

from sedsep.files import read_json


def mean_scores(folders: list[Path]) -> pd.DataFrame:
    """For each system, set and metric: the mean and standard deviation over the folds."""
    rows = [
        (row["system"], row["set"], metric, value)
        for folder in folders
        for row in read_json(folder / "exp" / "results.json")
        if not row.get("also_used_for")
        for metric, value in row["metrics"].items()
    ]
    scores = pd.DataFrame(rows, columns=["system", "set", "metric", "value"])
    values = scores.astype({"value": float}).groupby(["system", "set", "metric"], sort=False)
    return values["value"].agg(mean="mean", deviation="std", folds="count").reset_index()
