"""One run of a recipe: its options, its folders and its corpus."""

from functools import cached_property
from pathlib import Path

from sedsep.config import load_config
from sedsep.corpora.clip_set import ClipSet
from sedsep.corpora.datadir import DataSet
from sedsep.corpora.inputs import check_inputs
from sedsep.corpora.kinds import CROWDED_SET
from sedsep.corpora.prepared import Corpus, Mixed
from sedsep.errors import UserError
from sedsep.files import digest, locked
from sedsep.jobs.resources import usable_cores
from sedsep.jobs.submit import is_local
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.config import RecipeConfig, Table
from sedsep.recipe.corpus import chosen_corpus, corpus_provider
from sedsep.recipe.options import Options

MAX_DEFAULT_JOBS = 16


class Run:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.recipe_dir = options.recipe_dir.absolute()
        self.conf = self.recipe_dir / "conf"
        if not (self.conf / "recipe.yaml").is_file():
            raise UserError(
                f"{self.recipe_dir} has no conf/recipe.yaml. Run this in a recipe's folder, such "
                "as egs/desed_fuss, or give --recipe-dir."
            )
        self.recipe = load_config(RecipeConfig, self.conf / "recipe.yaml")
        self.workdir = (options.workdir or self.recipe_dir).absolute()
        self.data, self.dump, self.exp = (self.workdir / name for name in ("data", "dump", "exp"))

    @property
    def tasks(self) -> set[str]:
        """The recipe's, and separation if the options name a separator."""
        return {*self.recipe.tasks, *(["separation"] if self.options.separator_config else [])}

    @cached_property
    def start_from(self) -> TrainedModel | None:
        path, default = self.options.start_from, self.recipe.start_from
        if not (path := path or (default and self.recipe_dir / default.expanduser())):
            return None
        if self.options.table:
            raise UserError("--start-from decides the networks, so it does not go with --table.")
        if path.resolve().parent in [(each / "models").resolve() for each in self.result_folders]:
            raise UserError(f"{path}: stage 10 would replace it. Start from a copy of it.")
        return TrainedModel.open(path)

    @cached_property
    def corpus(self) -> Corpus:
        """The corpus in `data/`, which later stages go on with unless the options name another."""
        corpus = Corpus.read(self.data)
        if corpus is None:
            raise UserError(f"{self.data} holds no corpus. Stage 1 prepares it, after stage 0.")
        is_named = self.options.corpus or self.options.soundbank
        if is_named and chosen_corpus(self) != (corpus.origin, corpus.soundbank):
            raise UserError(
                f"{self.data} holds the corpus '{corpus.name}', which is not the one asked for. "
                "Run from stage 0, or use another --workdir."
            )
        if corpus.settings != self.preparing_digest:
            raise UserError("conf/recipe.yaml has changed since stage 1. Run from --stage 0.")
        check_inputs(corpus_provider(self, corpus.origin, corpus.soundbank))
        return corpus

    def open_sets(self) -> list[ClipSet]:
        """All the sets that stages 1 and 2 left in `data/`."""
        with locked(self.data):
            corpus, mixed = self.corpus, Mixed.read(self.data)
            if mixed is None or mixed.made_from not in self._valid_mixing_digests:
                raise UserError(f"{self.data} is not mixed yet, or has changed. Stage 2 mixes it.")
            folders = [self.data / name for name in corpus.sets | mixed.sets]
            return [ClipSet(folder, DataSet.load(folder), corpus) for folder in folders]

    @property
    def preparing_digest(self) -> str:
        later = {"mixed_sets", "fuss_remixes", "start_from", "scoring", "desed_soundbank"}
        return digest(self.recipe.model_dump(mode="json", exclude=later, exclude_defaults=True))

    @property
    def mixing_digest(self) -> str:
        """Of all that stage 2 reads."""
        return self._mixing_digest(self.recipe)

    @property
    def _valid_mixing_digests(self) -> tuple[str, str]:
        """Version 0.2 had no crowded set. Its folders do without, until stage 2 is run again."""
        sets = {name: each for name, each in self.recipe.mixed_sets.items() if name != CROWDED_SET}
        without = self.recipe.model_copy(update={"mixed_sets": sets})
        return self.mixing_digest, self._mixing_digest(without)

    def _mixing_digest(self, recipe: RecipeConfig) -> str:
        records, optional = (self.corpus, recipe), {"scoring", "desed_soundbank"}
        return digest(
            [
                each.model_dump(mode="json", exclude=optional, exclude_defaults=True)
                for each in records
            ]
        )

    @cached_property
    def table(self) -> Table | None:
        name = self.options.table
        return load_config(Table, self.find_config("tables", name)) if name else None

    @property
    def result_folders(self) -> list[Path]:
        """`exp/` has the latest results; those of a table or a tag are also kept apart."""
        table = self.options.table and Path(self.options.table).stem
        kept = "_".join(filter(None, [table, self.options.tag]))
        return [self.exp, self.exp / "results" / kept] if kept else [self.exp]

    def find_config(self, kind: str, name: str) -> Path:
        """`name` is a path, or names a file of `conf/<kind>/`, with or without `.yaml`."""
        folder = self.conf / kind
        places = [Path(name), self.recipe_dir / name, self.conf / name, folder / name]
        for path in [*places, folder / f"{name}.yaml"]:
            if path.is_file():
                return path
        known = ", ".join(sorted(path.stem for path in folder.glob("*.yaml"))) or "nothing"
        raise UserError(f"{name}: no such file, here or in {folder}, which has {known}.")

    @cached_property
    def gpus(self) -> int:
        """On each node. A cluster's GPUs cannot be seen from here, so its jobs check them."""
        from sedsep.training.devices import count_gpus  # torch is slow to import

        if is_local(self.options.cmd or self.options.cuda_cmd):
            return count_gpus(self.options.ngpu)
        return self.options.ngpu or 0

    @property
    def jobs(self) -> int:
        return self.options.nj or min(usable_cores(), MAX_DEFAULT_JOBS)
