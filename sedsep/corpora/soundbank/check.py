"""Checking the classes and splits of a soundbank."""

import pandas as pd

from sedsep.corpora.check import spelling_problems
from sedsep.corpora.validation_report import ValidationReport
from sedsep.soundscapes.soundbank import SPLITS


def check_soundbank(sounds: pd.DataFrame, report: ValidationReport) -> str:
    """Returns a table of each class's sounds in each split, and its hours."""
    targets = sounds[sounds["role"] == "foreground"]
    report.fatal += spelling_problems(targets["label"])
    if absent := [split for split in SPLITS if split not in set(targets["split"])]:
        report.fatal.append(
            f"The soundbank has no sound for {' or '.join(absent)}. A class needs three different "
            "files to be in train, validation and eval."
        )
    names = sounds["label"].where(sounds["role"] == "foreground", "(" + sounds["role"] + ")")
    table = pd.crosstab(names, sounds["split"]).reindex(columns=SPLITS, fill_value=0)
    table["hours"] = sounds["duration"].groupby(names).sum() / 3600
    return table.rename_axis(index=None, columns="class").to_string(float_format="{:.3f}".format)
