"""DESED in stages 0 to 2."""

import os
from pathlib import Path

import pandas as pd

from sedsep.corpora import desed
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.desed.downloads import FOR_RENDERING, list_downloads
from sedsep.corpora.desed.jams import unrendered_sets
from sedsep.corpora.desed.soundbank import training_sounds
from sedsep.corpora.provider import Contents, CorpusProvider, Render
from sedsep.corpora.validation_report import ValidationReport
from sedsep.corpora.zenodo import Download, pending
from sedsep.errors import UserError
from sedsep.soundscapes.scaper import require_scaper


class Provider(CorpusProvider):
    is_published = True

    @property
    def root(self) -> Path:
        return self.locate("desed").path

    @property
    def needs_stems(self) -> bool:
        return "separation" in self.config.tasks

    def pending_downloads(self) -> list[Download]:
        downloads = list_downloads(self.root, self.config.desed_synthetic, self.needs_stems)
        return pending(downloads, self.locate("desed").may_fetch)

    def check_needs(self) -> None:
        sets = unrendered_sets(self.root, self.config.desed_synthetic, self.needs_stems)
        folders = {render.audio.parent for each in sets.values() for render in each.renders}
        if folders or FOR_RENDERING & {each.name for each in self.pending_downloads()}:
            require_scaper("DESED's synthetic soundscapes")
        if read_only := sorted(folder for folder in folders if not os.access(folder, os.W_OK)):
            raise UserError(
                f"{read_only[0]}: is read-only, but stage 2 has to add audio or stems beside its "
                "JAMS files. Point db.sh to a writable copy made of links: "
                "cp -rs --no-preserve=mode /path/to/corpus COPY"
            )

    def obtain(self) -> None:
        root, may_fetch = self.locate("desed")
        desed.obtain(root, self.config.desed_synthetic, download=may_fetch, stems=self.needs_stems)

    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        return Contents("DESED", desed.CLASSES, self._read_sets())

    def inputs(self) -> list[Path]:
        return [self.root / "metadata"]

    def pending_renders(self) -> list[Render]:
        return desed.pending_renders(self.root, self.config.desed_synthetic, self.needs_stems)

    def rendered_sets(self) -> list[DataSet]:
        return [each for each in self._read_sets() if each.name.startswith("synthetic")]

    def training_sounds(self) -> pd.DataFrame | None:
        config = self.config
        return (
            training_sounds(self.root, config.desed_synthetic) if config.desed_soundbank else None
        )

    def _read_sets(self) -> list[DataSet]:
        config = self.config
        return desed.read_sets(self.root, config.desed_synthetic, config.desed_strong_real)
