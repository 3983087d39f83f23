"""The options that every stage takes. `run.sh` passes each stage the same ones."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from sedsep.config import Config
from sedsep.fusion import Integration


class Options(Config):
    recipe_dir: Path = Field(Path(), description="the folder that holds conf/ (default: this one)")
    workdir: Path | None = Field(None, description="where data/, dump/ and exp/ go")
    corpus: Literal["mini", "full"] | None = Field(
        None, description="mini (generated; the default) or full (official, rooted in db.sh)"
    )
    soundbank: Path | None = Field(None, description="mix the sets from these isolated sounds")
    preset: Literal["quick", "paper", "best"] | None = Field(
        None, description="quick (the default), paper (the default of the full corpus) or best"
    )
    detector_config: str | None = Field(None, description="a YAML file in place of the preset's")
    separator_config: str | None = Field(None, description="a YAML file in place of the preset's")
    detector_args: str = Field(
        "", description="single keys, as in 'training.epochs=3 keep=teacher'"
    )
    separator_args: str = Field("", description="single keys of the separator's file")
    integrations: tuple[Integration, ...] = Field(
        ("late",), description="any of 'early middle late finetuned' (default: late)"
    )
    start_from: Path | None = Field(None, description="fine-tune this model file")
    table: str | None = Field(None, description="run the experiments of conf/tables/TABLE.yaml")
    repeats: int | None = Field(None, ge=1, le=100, description="train detectors with N seeds")
    tag: str | None = Field(
        None, pattern=r"^\w[\w.-]*$", description="name new experiments, and keep the results"
    )
    seed: int = Field(0, ge=0, description="the seed of training (default: 0)")
    nj: int | None = Field(None, ge=1, le=1000, description="parallel jobs (default: one a core)")
    ngpu: int | None = Field(
        None, ge=0, description="GPUs on each node (default: 1 if there is one)"
    )
    nproc: int = Field(1, ge=1, description="training processes on each node, without GPUs")
    num_nodes: int = Field(1, ge=1, description="nodes to train on (default: 1)")
    train_cmd: str = Field("", description="the launcher of mixing and extraction")
    cuda_cmd: str = Field("", description="the launcher of training")
    decode_cmd: str = Field("", description="the launcher of separation and decoding")

    @field_validator("integrations", mode="before")
    @classmethod
    def _split_words(cls, value: object) -> object:
        return (
            tuple(dict.fromkeys(value.replace(",", " ").split()))
            if isinstance(value, str)
            else value
        )
