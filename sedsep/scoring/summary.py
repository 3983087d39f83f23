"""A result as the scoring commands print it."""

import json
import logging
from typing import Any

import pandas as pd

from sedsep.errors import UserError
from sedsep.scoring.bootstrap import FEWEST_TO_RESAMPLE, Result

logger = logging.getLogger(__name__)


def summarise(result: Result, baseline: Result | None, intervals: bool) -> dict[str, Any]:
    """The metrics at the top level, then `intervals` and the `difference` from a baseline."""
    summary: dict[str, Any] = dict(result.metrics)
    if (intervals or baseline) and not result.has_enough_to_resample:
        logger.warning(
            "Intervals from fewer than %d recordings or groups are far too narrow to rely on.",
            FEWEST_TO_RESAMPLE,
        )
    if intervals:
        summary["intervals"] = result.intervals()
    if baseline:
        if not (differences := result.difference(baseline)):
            raise UserError("a comparison needs two or more clips, and a metric that both have.")
        summary["difference"] = {key: gap._asdict() for key, gap in differences.items()}
    return summary


def format_summary(summary: dict[str, Any], as_json: bool) -> str:
    if as_json:
        return json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
    columns = {
        "score": {
            key: f"{value:.4f}" for key, value in summary.items() if isinstance(value, float)
        },
        "95% interval": {
            key: f"[{low:.4f}, {high:.4f}]"
            for key, (low, high) in summary.get("intervals", {}).items()
        },
        "less baseline, 95% interval": {
            key: "{value:+.4f} [{low:+.4f}, {high:+.4f}]".format(**gap)
            for key, gap in summary.get("difference", {}).items()
        },
    }
    table = pd.DataFrame({name: cells for name, cells in columns.items() if cells})
    text = table.reindex(sorted(columns["score"])).fillna("").to_string()
    if per_class := summary.get("per_class"):
        classes = pd.DataFrame.from_dict(per_class, orient="index")
        # JSON has every precision and recall. Here they would make the lines too long.
        classes = classes.filter(regex=r"^collar_|(?<!_precision)(?<!_recall)$")
        text += "\n\n" + classes.to_string(float_format="{:.4f}".format)
    return text
