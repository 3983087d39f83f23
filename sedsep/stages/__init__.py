"""The numbered stages of a recipe. Nothing here is slow to import, since `--help` lists them."""

from typing import NamedTuple


class Stage(NamedTuple):
    module: str
    summary: str
    needs: tuple[str, ...] = ()
    """The tasks without which a recipe passes over it."""


STAGES = {
    "obtain": Stage("obtain", "obtain the corpus"),
    "prepare": Stage("prepare", "prepare and check data/"),
    "mix": Stage("mix", "mix soundscapes and separation tasks"),
    "extract": Stage("learn", "extract features and waveforms into dump/"),
    "train-separator": Stage("learn", "train the separator", ("separation",)),
    "separate-sets": Stage("learn", "separate the detection sets", ("separation", "detection")),
    "train-detector": Stage("learn", "train the detector", ("detection",)),
    "fuse": Stage("learn", "fuse separation and detection", ("separation", "detection")),
    "tune": Stage("learn", "tune post-processing and fusion weights", ("detection",)),
    "report": Stage("report", "decode, score and report"),
    "pack": Stage("pack", "pack the models"),
}
