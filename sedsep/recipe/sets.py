"""The sets that stages 1 and 2 left in `data/`, and what each is for."""

from sedsep.corpora.datadir import DataSet, Family, Use
from sedsep.corpora.prepared import Mixed, tables_digest
from sedsep.errors import UserError
from sedsep.recipe.run import Run
from sedsep.work.base import SetReference
from sedsep.work.dispatch import locked
from sedsep.work.stores import Audio


class PreparedSets:
    def __init__(self, run: Run) -> None:
        self.run = run
        with locked(run.data):
            self.corpus = run.corpus
            mixed = Mixed.read(run.data)
            if mixed is None or mixed.made_from != run.mixing_digest:
                raise UserError(f"{run.data} is not mixed yet, or has changed. Stage 2 mixes it.")
            signatures = self.corpus.sets | mixed.sets
            self.sets = {name: DataSet.load(run.data / name) for name in signatures}
        samples = round(self.corpus.clip_seconds * self.corpus.sample_rate)
        self.audio = {
            name: Audio(
                data=SetReference(
                    folder=run.data / name, tables=tables_digest(each), audio=signatures[name]
                ),
                sample_rate=self.corpus.sample_rate,
                samples=samples,
            )
            for name, each in self.sets.items()
        }

    def detection_sets(self, use: Use) -> list[str]:
        kinds = {"train": ("strong", "weak", "unlabelled"), "validation": ("strong", "weak")}
        return [name for name in self._sets(use) if self._kind(name) in kinds.get(use, ("strong",))]

    def separation_sets(self, use: Use, family: Family) -> list[str]:
        separation = [name for name in self._sets(use) if self._kind(name) == "separation"]
        return [name for name in separation if self.sets[name].info.family == family]

    @property
    def tuning_set(self) -> str | None:
        return next(iter(self.detection_sets("tuning")), None)

    @property
    def headline_set(self) -> str | None:
        """The test set to quote: if there is one, a set that decided nothing."""
        tests = self.detection_sets("test")
        return min(tests, key=lambda name: len(self.sets[name].info.uses), default=None)

    def _sets(self, use: Use) -> list[str]:
        return [
            name for name, each in self.sets.items() if use in each.info.uses and len(each.clips)
        ]

    def _kind(self, name: str) -> str:
        return self.sets[name].info.kind
