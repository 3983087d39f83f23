"""Choosing a new recipe's clip length and set sizes from its audio."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sedsep.corpora.mixed import MixedSet
from sedsep.limits import MAX_CLIP_SECONDS

CLIP_SAMPLES = 160_000
"""What the quick preset is sized for. A training step costs in proportion."""
MIN_SAMPLES = 16_000
MAX_WEAK_SAMPLES = 10 * CLIP_SAMPLES
LONGEST_USUAL_CLIP = 10.0
SOUNDS_FOR_FULL_SETS = {"train": 200, "validation": 30, "eval": 30}
MIN_CLIPS = 20
CLIPS_PER_CLASS = 4


def choose_clip(
    rate: int,
    events: Sequence[float],
    longest: float,
    weak: Sequence[float],
    suited: float | None = None,
) -> tuple[float, str]:
    """A clip's length in seconds, and the reason for it.

    The arguments are durations: of the events, of the longest recording, of the weakly labelled
    recordings, and of the clip that suits the detector's frames, if they were designed.
    """
    clip = min(_rounded_down(CLIP_SAMPLES / rate), LONGEST_USUAL_CLIP)
    reason = "which keeps training quick"
    if suited:
        # Mixing costs in proportion to the samples, though the network's cost does not.
        clip = min(suited, max(_rounded_down(2 * CLIP_SAMPLES / rate), suited / 2))
        reason = "which gives the events their context and keeps training quick"
    if len(events) and (wanted := 2 * float(np.median(events))) > clip:
        clip, reason = min(_rounded_up(wanted), 2 * clip), "since the sounds are long"
    if longest < clip:
        clip = min(_rounded_up(max(longest, MIN_SAMPLES / rate, 0.05)), clip)
        reason = "which holds the longest recording"
    if (whole := max((s for s in weak if s * rate <= MAX_WEAK_SAMPLES), default=0)) > clip:
        clip, reason = _rounded_up(0.99 * whole), "since a weak label is about a whole recording"
    return min(clip, MAX_CLIP_SECONDS), reason


def choose_set_sizes(sets: Mapping[str, MixedSet | None], sounds: pd.DataFrame) -> dict[str, int]:
    """The sets that need another size: smaller for few sounds, and larger for many classes."""
    targets, sizes = sounds[sounds["role"] == "foreground"], {}
    for name, each in sets.items():
        if each:
            labels = targets["label"][targets["split"] == each.split]
            share = min(len(labels) / SOUNDS_FOR_FULL_SETS[each.split], 1)
            needed = (
                0 if each.family or each.kind != "strong" else CLIPS_PER_CLASS * labels.nunique()
            )
            if (clips := max(MIN_CLIPS, round(share * each.clips), needed)) != each.clips:
                sizes[name] = clips
    return sizes


def _rounded_down(seconds: float) -> float:
    """To one significant digit."""
    digits = -math.floor(math.log10(seconds))
    return round(math.floor(seconds * 10**digits) / 10**digits, digits)


def _rounded_up(seconds: float) -> float:
    """To two significant digits."""
    digits = 1 - math.floor(math.log10(seconds))
    return round(math.ceil(round(seconds * 10**digits, 6)) / 10**digits, digits)
