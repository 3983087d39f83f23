"""A folder with a subfolder of stems for each mixture."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from sedsep.audio.files import find_audio
from sedsep.corpora.clips import Stem, separation_set
from sedsep.corpora.datadir import SetInfo
from sedsep.corpora.findings import Findings
from sedsep.errors import UserError

MIXTURE_NAMES = {"mix", "mixture"}


def read_stems(folder: Path, findings: Findings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mixtures, in the columns of recordings, and their stems. A mixture is its stems' sum."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder. It should hold a folder for each mixture.")
    mixtures = defaultdict(list)
    for path in find_audio(folder):
        if path.parent == folder:
            findings.warnings.append(f"{path}: is in no mixture's folder. Left out.")
        elif path.stem.lower() not in MIXTURE_NAMES:
            name = path.parent.relative_to(folder).as_posix()
            mixtures[name].append(Stem("other", path.stem, str(path)))
    if not any(len(stems) > 1 for stems in mixtures.values()):
        raise UserError(f"{folder}: no subfolder holds two stems. Expected <mixture>/<stem>.wav.")
    whole = separation_set("stems", SetInfo(kind="separation", uses=()), mixtures)
    assert whole.stems is not None and whole.left_out is not None
    findings.repaired += [f"{each} Its mixture is left out." for each in whole.left_out["detail"]]
    table = whole.clips.rename(columns={"filename": "recording"})
    sites = [name.partition("/")[0] for name in table["recording"]]
    stems = whole.stems.rename(columns={"filename": "recording"})
    return table.assign(site=sites, kind="separation"), stems
