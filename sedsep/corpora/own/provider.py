"""A recipe's `recordings` in stage 1."""

from pathlib import Path

from sedsep.corpora.check import class_names
from sedsep.corpora.own.sets import OwnCorpus
from sedsep.corpora.provider import Contents, CorpusProvider
from sedsep.corpora.validation_report import ValidationReport


class Provider(CorpusProvider):
    checks_itself = True

    def prepare(self, frame_seconds: float, report: ValidationReport) -> Contents:
        config = self.config
        assert config.recordings is not None
        if "separation" in config.tasks and not config.recordings.stems:
            report.fatal.append("conf/recipe.yaml: separation needs `stems` under `recordings`.")
        corpus = OwnCorpus(config.recordings.below(self.recipe_dir), report, self.history)
        sets = corpus.sets(config.clip_seconds, frame_seconds, config.seed)
        return Contents(self.recipe_dir.resolve().name, class_names(sets), sets)

    def inputs(self) -> list[Path]:
        assert self.config.recordings is not None
        given = self.config.recordings.below(self.recipe_dir)
        paths = (given.audio, *given.labels, given.labelled, given.stems, given.splits)
        return [path for path in paths if path]
