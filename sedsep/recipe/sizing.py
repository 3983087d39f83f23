"""Choosing a new recipe's sample rate, clip length and set sizes from its audio."""

import logging
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from sedsep.audio.files import audio_info
from sedsep.corpora.mixed import MixedSet
from sedsep.progress import progress

logger = logging.getLogger(__name__)

CLIP_SAMPLES = 160_000
"""What the quick preset is sized for. A training step costs in proportion."""
FEWEST_SAMPLES = 16_000
MOST_WEAK_SAMPLES = 10 * CLIP_SAMPLES
LONGEST_USUAL_CLIP = 10.0
SOUNDS_FOR_FULL_SETS = {"train": 200, "validation": 30, "eval": 30}
FEWEST_CLIPS = 20
CLIPS_A_CLASS = 4


def choose_rate(paths: Iterable[str], given: int | None) -> int:
    """The files' own rate unless one is `given`: only their owner knows which band matters."""
    files = progress(list(dict.fromkeys(paths)), "Reading sample rates")
    rates = [audio_info(path).sample_rate for path in files]
    rate = given or statistics.median_high(rates)
    reason = "" if given else ", that of the audio"
    logger.info("Sample rate: %d Hz%s. The model hears up to %g kHz.", rate, reason, rate / 2000)
    if higher := sum(each > rate for each in rates):
        message = "warning: %d of %d files reach up to %g kHz, and lose what lies above %g kHz."
        logger.warning(message, higher, len(rates), max(rates) / 2000, rate / 2000)
    return rate


def choose_clip(rate: int, events: Sequence[float], longest: float, weak: Sequence[float]) -> float:
    """Seconds, from the lengths of events, of the longest recording and of weakly labelled ones."""
    clip = min(_rounded_down(CLIP_SAMPLES / rate), LONGEST_USUAL_CLIP)
    reason = "which keeps training quick"
    if len(events) and (wanted := 2 * float(np.median(events))) > clip:
        clip, reason = min(_rounded_up(wanted), 2 * clip), "since the sounds are long"
    if longest < clip:
        clip = _rounded_up(max(longest, FEWEST_SAMPLES / rate, 0.05))
        reason = "which holds the longest recording"
    if (whole := max((s for s in weak if s * rate <= MOST_WEAK_SAMPLES), default=0)) > clip:
        clip, reason = _rounded_up(0.99 * whole), "since a weak label is about a whole recording"
    logger.info("Clip length: %g s, %s.", clip, reason)
    return clip


def choose_set_sizes(sets: Mapping[str, MixedSet | None], sounds: pd.DataFrame) -> dict[str, int]:
    """Sizes other than the template's: fewer clips of few sounds, and more of many classes."""
    targets, sizes = sounds[sounds["role"] == "foreground"], {}
    for name, each in sets.items():
        if each:
            labels = targets["label"][targets["split"] == each.split]
            share = min(len(labels) / SOUNDS_FOR_FULL_SETS[each.split], 1)
            needed = 0 if each.family or each.kind != "strong" else CLIPS_A_CLASS * labels.nunique()
            if (clips := max(FEWEST_CLIPS, round(share * each.clips), needed)) != each.clips:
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
