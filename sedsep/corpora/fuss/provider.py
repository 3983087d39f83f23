"""FUSS in stages 0 to 2."""

from pathlib import Path

import pandas as pd

from sedsep.corpora import fuss
from sedsep.corpora.fuss.downloads import list_downloads
from sedsep.corpora.fuss.sets import find_folder
from sedsep.corpora.mixed import MixedSet, scan_fsd_data
from sedsep.corpora.provider import Contents, CorpusProvider
from sedsep.corpora.validation_report import ValidationReport
from sedsep.corpora.zenodo import Download, pending


class Provider(CorpusProvider):
    is_published = True

    @property
    def root(self) -> Path:
        return self.locate("fuss").path

    def pending_downloads(self) -> list[Download]:
        root, may_fetch = self.locate("fuss")
        return pending(list_downloads(root, bool(self.config.fuss_remixes)), may_fetch)

    def obtain(self) -> None:
        root, may_fetch = self.locate("fuss")
        fuss.obtain(root, bool(self.config.fuss_remixes), download=may_fetch)

    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        return Contents("FUSS", (), fuss.read_sets(self.root))

    def remixes(self) -> tuple[dict[str, MixedSet], pd.DataFrame] | None:
        if not self.config.fuss_remixes:
            return None
        return self.config.fuss_remixes, scan_fsd_data(find_folder(self.root, "fsd_data"))
