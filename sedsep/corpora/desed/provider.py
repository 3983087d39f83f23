"""DESED in stages 0 to 2."""

from pathlib import Path

from sedsep.corpora import desed
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.findings import Findings
from sedsep.corpora.provider import Contents, CorpusProvider, Render


class Provider(CorpusProvider):
    downloads = True

    @property
    def root(self) -> Path:
        return self.locate("desed")[0]

    def obtain(self) -> None:
        root, download = self.locate("desed")
        desed.obtain(root, self.config.desed_synthetic, download=download)

    def prepare(self, frame_seconds: float, findings: Findings) -> Contents:
        return Contents("DESED", desed.CLASSES, self._read_sets())

    def pending_renders(self) -> list[Render]:
        return desed.pending_renders(self.root, self.config.desed_synthetic)

    def rendered_sets(self) -> list[DataSet]:
        return [each for each in self._read_sets() if each.name.startswith("synthetic")]

    def _read_sets(self) -> list[DataSet]:
        config = self.config
        return desed.read_sets(self.root, config.desed_synthetic, config.desed_strong_real)
