"""The mini corpus in stage 1. Stage 0 runs `generate` as an array of jobs."""

from sedsep.corpora import desed, fuss, mini
from sedsep.corpora.provider import Contents, CorpusProvider
from sedsep.corpora.validation_report import ValidationReport


class Provider(CorpusProvider):
    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        assert self.folder is not None
        sets = []
        if "detection" in self.config.tasks:
            sets += desed.read_sets(self.folder / "desed", None, self.config.desed_strong_real)
        if "separation" in self.config.tasks:
            sets += fuss.read_sets(self.folder / "fuss")
        clip_format = mini.SAMPLE_RATE, mini.CLIP_SECONDS
        return Contents("mini", mini.CLASSES, sets, clip_format=clip_format)
