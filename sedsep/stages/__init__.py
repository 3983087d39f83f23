"""The numbered stages of a recipe. Nothing here is slow to import, since `--help` lists them."""

from typing import NamedTuple


class Stage(NamedTuple):
    module: str
    summary: str
    needs: tuple[str, ...] = ()
    """The tasks without which a recipe passes over it."""


STAGES = {
    "obtain": Stage("recipe.obtain", "obtain the corpus"),
    "prepare": Stage("recipe.prepare", "prepare and check data/"),
    "mix": Stage("stages.mix", "mix soundscapes and separation tasks"),
    "extract": Stage("stages.learn", "extract features and waveforms into dump/"),
    "train-separator": Stage("stages.learn", "train the separator", ("separation",)),
    "separate-sets": Stage(
        "stages.learn", "separate the detection sets", ("separation", "detection")
    ),
    "train-detector": Stage("stages.learn", "train the detector", ("detection",)),
    "fuse": Stage("stages.learn", "fuse separation and detection", ("separation", "detection")),
    "tune": Stage("stages.learn", "tune post-processing and fusion weights", ("detection",)),
    "report": Stage("stages.report", "decode, score and report"),
    "pack": Stage("stages.pack", "pack the models"),
}
