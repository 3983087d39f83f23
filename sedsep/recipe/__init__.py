"""The stages of a recipe, and the commands that their jobs run.

Nothing here is slow to import, since `--help` lists them.
"""

from pathlib import Path
from typing import Literal, NamedTuple

TEMPLATE = Path(__file__).with_name("template")
"""A link to `egs/TEMPLATE` in a checkout, and a copy of it in a wheel."""

Launcher = Literal["here", "train_cmd", "cuda_cmd", "decode_cmd"]


class Command(NamedTuple):
    """The function that has the command's name, in a module of this package."""

    module: str
    summary: str
    launcher: Launcher = "train_cmd"
    """Which of cmd.sh's launchers runs it in a recipe."""
    sharded: bool = False
    """Whether it takes `job` and `jobs`, and then does one share of its work."""
    tasks: tuple[str, ...] = ()
    """A recipe that lacks one of these tasks skips the stage."""


BOTH = ("separation", "detection")
STAGES = {
    "obtain": Command("obtain", "obtain the corpus"),
    "prepare": Command("prepare", "prepare and check data/"),
    "mix": Command("mix", "mix soundscapes and separation tasks", sharded=True),
    "extract": Command("extract", "extract features and waveforms into dump/", sharded=True),
    "train-separator": Command(
        "train_separator", "train the separator", "cuda_cmd", tasks=("separation",)
    ),
    "separate-sets": Command("separate", "separate the detection sets", "decode_cmd", True, BOTH),
    "train-detector": Command(
        "train_detector", "train the detector", "cuda_cmd", tasks=("detection",)
    ),
    "fuse": Command("fuse", "fuse separation and detection", "cuda_cmd", tasks=BOTH),
    "tune": Command("tune", "tune post-processing and fusion weights", tasks=("detection",)),
    "report": Command("score", "decode, score and report"),
    "pack": Command("pack", "pack the models"),
}
"""In the order of their numbers."""

COMMANDS = STAGES | {
    "generate-mini": Command("obtain", "generate the mini corpus", sharded=True),
    "render-jams": Command("mix", "render JAMS files with Scaper", sharded=True),
    "fetch-encoder": Command("extract", "copy a pretrained encoder", "here"),
    "embed": Command("extract", "store a pretrained encoder's embeddings", "decode_cmd", True),
    "decode": Command("tune", "store a detector's frame scores", "decode_cmd", True),
    "decode-stems": Command("stems", "store a detector's scores on true stems", "decode_cmd", True),
    "score-classes": Command("stems", "store how well each class is separated", "decode_cmd", True),
    "confirm": Command("score", "check stored scores against the official scorers"),
}
