"""The options of a recipe. `run.sh` passes them to every stage, and its `--help` comes from here.

Only the standard library is imported, so that `--help` works before anything is installed.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from sedsep.errors import UserError
from sedsep.fusion import INTEGRATIONS
from sedsep.recipe import STAGES

LAST_STAGE = len(STAGES) - 1
RANGES = {
    "stage": (0, LAST_STAGE),
    "repeats": (1, 100),
    "seed": (0, 2**63),
    "nj": (1, 1000),
    "ngpu": (0, 64),
    "nproc": (1, 1000),
    "num_nodes": (1, 1000),
}

DetectorArgs = Annotated[str, "single keys of the detector's file, as in 'training.epochs=3'"]
SeparatorArgs = Annotated[str, "single keys of the separator's file"]
StartFrom = Annotated[Path | None, "fine-tune this model file"]
Seed = Annotated[int, "the seed of training"]
Retrain = Annotated[bool, "train again, though a finished experiment matches"]


@dataclass(frozen=True)
class Hardware:
    """The options that every command with a network takes."""

    ngpu: Annotated[int | None, "GPUs on each node (default: 1 if this machine has one)"] = None
    num_nodes: Annotated[int, "nodes to train on"] = 1
    nproc: Annotated[int, "training processes on each node, without GPUs"] = 1

    def __post_init__(self) -> None:
        for name, (least, most) in RANGES.items():
            if (value := getattr(self, name, None)) is not None and not least <= value <= most:
                raise UserError(f"--{name.replace('_', '-')} goes from {least} to {most}.")


@dataclass(frozen=True)
class Options(Hardware):
    stage: Annotated[int, "the first stage to run"] = 0
    stop_stage: Annotated[int, "the last stage to run"] = LAST_STAGE
    corpus: Annotated[
        Literal["mini", "full"] | None, "mini (generated; the default) or full (official; db.sh)"
    ] = None
    soundbank: Annotated[Path | None, "mix the sets from this folder of isolated sounds"] = None
    preset: Annotated[
        Literal["quick", "paper", "best"] | None,
        "quick (the default), paper (the default with --corpus full) or best",
    ] = None
    detector_config: Annotated[str | None, "a YAML file in place of the preset's"] = None
    detector_args: DetectorArgs = ""
    separator_config: Annotated[str | None, "a YAML file in place of the preset's"] = None
    separator_args: SeparatorArgs = ""
    integrations: Annotated[str, f"any of '{' '.join(INTEGRATIONS)}'"] = "late"
    start_from: StartFrom = None
    table: Annotated[str | None, "run the experiments of conf/tables/TABLE.yaml"] = None
    seed: Seed = 0
    repeats: Annotated[int | None, "train each detector with this many seeds"] = None
    retrain: Retrain = False
    workdir: Annotated[Path | None, "where data/, dump/ and exp/ go (default: the recipe)"] = None
    tag: Annotated[str | None, "name new experiments, and keep results in exp/results/TAG"] = None
    nj: Annotated[int | None, "parallel jobs (default: one a core)"] = None
    cmd: Annotated[str, "one launcher in place of the three below"] = ""
    train_cmd: Annotated[str, "the launcher of mixing and extraction (run.sh: from cmd.sh)"] = ""
    cuda_cmd: Annotated[str, "the launcher of training"] = ""
    decode_cmd: Annotated[str, "the launcher of separation and decoding"] = ""
    recipe_dir: Annotated[Path, "the folder that holds conf/"] = Path()
    called_from: Annotated[Path, "the folder that relative paths in options start from"] = Path()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tag and not re.fullmatch(r"\w[\w.-]*", self.tag):
            raise UserError("--tag takes letters, digits, '_', '.' and '-'.")
        if self.stage > self.stop_stage:
            raise UserError(f"--stage {self.stage} comes after --stop-stage {self.stop_stage}.")
        if self.corpus and self.soundbank:
            raise UserError("--corpus and --soundbank each say where the data is. Give one.")

    def with_absolute_paths(self) -> "Options":
        """A configuration or a table that is no file is a name in the recipe's `conf/`."""
        here = self.called_from.absolute()
        changes: dict[str, Any] = {"recipe_dir": self.recipe_dir.absolute()}
        for name in ("workdir", "soundbank", "start_from"):
            changes[name] = (path := getattr(self, name)) and here / path
        for name in ("detector_config", "separator_config", "table"):
            if (file := getattr(self, name)) and (here / file).is_file():
                changes[name] = str(here / file)
        return replace(self, **changes)
