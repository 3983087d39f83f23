"""Reading a folder that has a subfolder of stems for each mixture."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sedsep.audio.files import find_audio
from sedsep.corpora.clips import Stem, separation_set
from sedsep.corpora.datadir import SetInfo
from sedsep.corpora.validation_report import ValidationReport
from sedsep.errors import UserError

MIXTURE_NAMES = {"mix", "mixture"}


class Mixtures(NamedTuple):
    table: pd.DataFrame
    """A row for each mixture, with the same columns as recordings have."""
    stems: pd.DataFrame
    """A row for each stem. `recording` names its mixture, which is the sum of its stems."""
    files: list[tuple[str, str]]
    """Each mixture's name with each file in its folder, a ready-made `mixture.wav` included."""


def read_stems(folder: Path, report: ValidationReport) -> Mixtures:
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder. It should hold a folder for each mixture.")
    mixtures, files = defaultdict(list), []
    for path in find_audio(folder):
        if path.parent == folder:
            report.warnings.append(f"{path}: is not in a mixture's subfolder. Left out.")
            continue
        name = path.parent.relative_to(folder).as_posix()
        files.append((name, str(path)))
        if path.stem.lower() not in MIXTURE_NAMES:
            mixtures[name].append(Stem("other", path.stem, str(path)))
    if not any(len(stems) > 1 for stems in mixtures.values()):
        raise UserError(f"{folder}: no subfolder holds two stems. Expected <mixture>/<stem>.wav.")
    whole = separation_set("stems", SetInfo(kind="separation", uses=()), mixtures)
    assert whole.stems is not None and whole.left_out is not None
    report.repaired += [f"{each} Its mixture is left out." for each in whole.left_out["detail"]]
    table = whole.clips.rename(columns={"filename": "recording"})
    sites = [name.partition("/")[0] for name in table["recording"]]
    stems = whole.stems.rename(columns={"filename": "recording"})
    return Mixtures(table.assign(site=sites, kind="separation"), stems, files)
