"""One run of a recipe: its options and folders, its corpus, and its way to the launchers."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from sedsep.config import load_config
from sedsep.corpora.prepared import Corpus
from sedsep.errors import UserError
from sedsep.files import digest
from sedsep.jobs.request import is_dry_run
from sedsep.jobs.resources import usable_cores
from sedsep.jobs.submit import is_local
from sedsep.recipe.config import RecipeConfig, Table
from sedsep.recipe.corpus import chosen_corpus
from sedsep.recipe.options import Options
from sedsep.work.base import Work
from sedsep.work.dispatch import claimed, complete, submit_array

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
        if options.corpus and options.soundbank:
            raise UserError("--corpus and --soundbank each say where the data is. Give one.")
        self.recipe = load_config(RecipeConfig, self.conf / "recipe.yaml")
        if self.recipe.start_from and not options.start_from:
            model = self.recipe_dir / self.recipe.start_from.expanduser()
            self.options = options.model_copy(update={"start_from": model})
        self.workdir = (options.workdir or self.recipe_dir).absolute()
        self.data, self.dump, self.exp = (self.workdir / name for name in ("data", "dump", "exp"))
        if start := self.options.start_from:
            self._check_start(start)
        if options.ngpu == 0:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def _check_start(self, model: Path) -> None:
        if self.options.table:
            raise UserError("--start-from decides the networks, so it does not go with --table.")
        if model.resolve().parent in [(each / "models").resolve() for each in self.result_folders]:
            raise UserError(f"{model}: stage 10 would replace it. Start from a copy of it.")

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
        return corpus

    @property
    def preparing_digest(self) -> str:
        later = {"mixed_sets", "fuss_remixes", "start_from"}
        return digest(self.recipe.model_dump(mode="json", exclude=later, exclude_defaults=True))

    @property
    def mixing_digest(self) -> str:
        """Of all that stage 2 reads."""
        records = self.corpus, self.recipe
        return digest([each.model_dump(mode="json", exclude_defaults=True) for each in records])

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
        import torch

        asked, here = self.options.ngpu, torch.cuda.device_count()
        if not is_local(self.options.cuda_cmd):
            return asked or 0
        if asked and asked > here:
            raise UserError(f"--ngpu {asked}: this machine has {here} usable GPUs.")
        return min(here, 1) if asked is None else asked

    @property
    def processes(self) -> int:
        """That train on each node."""
        return self.gpus or self.options.nproc

    @property
    def jobs(self) -> int:
        return self.options.nj or min(usable_cores(), MAX_DEFAULT_JOBS)

    def on_cpus(self, works: Iterable[Work]) -> None:
        complete(works, self.options.train_cmd, self.exp / "log", self.jobs)

    def download(self, works: Iterable[Work]) -> None:
        """On this machine, because a cluster's nodes often have no way out to the network."""
        is_dry = is_dry_run(self.options.train_cmd.split())
        complete(works, "run.py --dry-run true" if is_dry else "run.py", self.exp / "log", 1)

    def decode(self, works: Iterable[Work]) -> None:
        jobs = min(self.jobs, self.gpus * self.options.num_nodes or self.jobs)
        complete(works, self.options.decode_cmd, self.exp / "log", jobs, min(self.gpus, 1))

    def train(self, works: Iterable[Work]) -> None:
        """Side by side on a cluster or on spare GPUs; else here, with a progress bar."""
        import torch

        cmd, nodes = self.options.cuda_cmd, self.options.num_nodes
        with claimed(works) as pending:
            has_room = len(pending) > 1 and 0 < 2 * self.gpus <= torch.cuda.device_count()
            if is_local(cmd) and nodes == 1 and not has_room:
                for work in pending:
                    work.run(1, 1)
            elif pending:
                logs, jobs = self.exp / "log", len(pending)
                submit_array(pending, cmd, logs, jobs, gpus=self.gpus, threads=None, nodes=nodes)
