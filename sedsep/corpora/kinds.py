"""The fixed words that describe a set and its stems."""

from typing import Literal

Kind = Literal["strong", "weak", "unlabelled", "separation"]
"""Which labels a set has: events with times, tags, none, or stems."""
Use = Literal["train", "validation", "tuning", "test"]
"""`validation` picks checkpoints, `tuning` sets post-processing, and `test` is only reported."""
Family = Literal["dry", "reverberant", "paired"]
"""Which separation sets belong together. A `paired` clip is a soundscape plus a dry mixture."""
StemRole = Literal["background", "foreground", "other"]
"""`foreground` is a labelled event, `background` the sound behind it, `other` anything else."""

CROWDED_SET = "crowded"
"""The template's second test set, whose scenes are harder than those that are trained on."""
