"""Choosing whether a new recipe's detector uses YAMNet."""

import logging
import statistics
from collections.abc import Sequence

from sedsep.design.choices import Design
from sedsep.design.sample_rate import HIGHEST_AUDIBLE_RATE
from sedsep.downloads.yamnet import obtain_yamnet
from sedsep.errors import UserError

logger = logging.getLogger(__name__)

LOWEST_RATE = 16_000
# In seconds. YAMNet takes a second at a time, and gives the detector a step every 0.16 s.
SHORTEST_CLIP, SHORTEST_EVENTS = 1.0, 0.3
FEW_EVENTS_PER_CLASS, WEIGHT_WITH_FEW_EVENTS = 10, 0.75
SETTING = "pretrained: {model: yamnet}"


def choose_pretraining(
    design: Design, rate: int, clip: float, events: Sequence[float], classes: int
) -> None:
    """`events` are the lengths, in seconds, of the labelled sounds of these many `classes`."""
    if reason := _why_unsuited(rate, clip, events):
        design.best.announce("YAMNet: not used", {"pretrained": False}, f"since {reason}")
        return
    try:
        obtain_yamnet()
    except UserError as error:
        advice = f"Then add the line `{SETTING}` to conf/detector/quick.yaml."
        logger.warning("YAMNet: not used, though it would help. %s %s", error, advice)
        return
    reason = "since a pretrained model makes the most of few labels"
    design.quick.announce("YAMNet: used", {"pretrained.model": "yamnet"}, reason)
    if 0 < len(events) < FEW_EVENTS_PER_CLASS * classes:
        reason = f"since {len(events)} sounds teach the detector's own network little"
        values = {"pretrained.weight": WEIGHT_WITH_FEW_EVENTS}
        design.quick.announce(f"YAMNet's weight: {WEIGHT_WITH_FEW_EVENTS}", values, reason)


def _why_unsuited(rate: int, clip: float, events: Sequence[float]) -> str | None:
    if not LOWEST_RATE <= rate <= HIGHEST_AUDIBLE_RATE:
        return f"its band of 125 to 7,500 Hz does not suit a sample rate of {rate} Hz"
    if clip < SHORTEST_CLIP:
        return "it needs clips of a second or more"
    if events and statistics.median(events) < SHORTEST_EVENTS:
        return f"most events last under {SHORTEST_EVENTS} s, which is too short for it"
    return None
