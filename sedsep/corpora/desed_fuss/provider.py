"""DESED for the recipe's detection task, and FUSS for its separation task."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from sedsep.corpora.datadir import DataSet
from sedsep.corpora.desed import CLASSES
from sedsep.corpora.desed.provider import Provider as Desed
from sedsep.corpora.desed_fuss.lists import read_lists
from sedsep.corpora.fuss.provider import Provider as Fuss
from sedsep.corpora.mixed import MixedSet
from sedsep.corpora.provider import Contents, CorpusProvider, Render
from sedsep.corpora.validation_report import ValidationReport
from sedsep.corpora.zenodo import Download


class Provider(CorpusProvider):
    is_published = True

    @property
    def desed(self) -> Desed:
        return Desed(self.config, self.recipe_dir, self.workdir)

    @property
    def fuss(self) -> Fuss:
        return Fuss(self.config, self.recipe_dir, self.workdir)

    @property
    def by_task(self) -> dict[str, CorpusProvider]:
        corpora = {"detection": self.desed, "separation": self.fuss}
        return {task: corpus for task, corpus in corpora.items() if task in self.config.tasks}

    def pending_downloads(self) -> list[Download]:
        return [each for corpus in self.by_task.values() for each in corpus.pending_downloads()]

    def inputs(self) -> list[Path]:
        return [path for corpus in self.by_task.values() for path in corpus.inputs()]

    def check_needs(self) -> None:
        for corpus in self.by_task.values():
            corpus.check_needs()

    def obtain(self) -> None:
        # A corpus that needs no download goes first, so that a wrong path is found at once.
        for corpus in sorted(self.by_task.values(), key=lambda c: bool(c.pending_downloads())):
            corpus.obtain()

    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        read = {task: each.prepare(frame_seconds, report) for task, each in self.by_task.items()}
        name = "+".join(read[task].name for task in self.config.tasks)
        return Contents(name, CLASSES, [each for corpus in read.values() for each in corpus.sets])

    def pending_renders(self) -> list[Render]:
        return [render for corpus in self.by_task.values() for render in corpus.pending_renders()]

    def rendered_sets(self) -> list[DataSet]:
        return [each for corpus in self.by_task.values() for each in corpus.rendered_sets()]

    def training_sounds(self) -> pd.DataFrame | None:
        return self.desed.training_sounds()

    def remixes(self) -> tuple[dict[str, MixedSet], pd.DataFrame] | None:
        return self.fuss.remixes()

    def paired_sets(self, sets: Sequence[DataSet]) -> list[DataSet]:
        if lists := os.environ.get("DESED_FUSS_LISTS"):
            return read_lists(self.recipe_dir / lists, self.desed.root, self.fuss.root)
        return super().paired_sets(sets)
