"""Choosing whether a new recipe's detector uses YAMNet."""

import logging
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from sedsep.downloads.yamnet import obtain_yamnet
from sedsep.errors import UserError
from sedsep.recipe.sample_rate import HIGHEST_AUDIBLE_RATE

logger = logging.getLogger(__name__)

LOWEST_RATE = 16_000
# In seconds. YAMNet takes a second at a time, and gives the detector a step every 0.16 s.
SHORTEST_CLIP, SHORTEST_EVENTS = 1.0, 0.3
SETTING = "pretrained: {model: yamnet}"


def choose_pretraining(presets: Path, rate: int, clip: float, events: Sequence[float]) -> None:
    """Edit the detector's `presets`, and say what was chosen. `events` are lengths in seconds."""
    if reason := _why_unsuited(rate, clip, events):
        logger.info("YAMNet: not used, since %s.", reason)
        best = (presets / "best.yaml").read_text(encoding="utf-8")
        without = re.sub(r"(?m)^pretrained:.*", f"pretrained: off  # Since {reason}.", best)
        (presets / "best.yaml").write_text(without, encoding="utf-8")
        return
    try:
        obtain_yamnet()
    except UserError as error:
        advice = f"Then add the line `{SETTING}` to conf/detector/quick.yaml."
        logger.warning("YAMNet: not used, though it would help. %s %s", error, advice)
        return
    logger.info("YAMNet: used, since a pretrained model makes the most of few labels.")
    with (presets / "quick.yaml").open("a", encoding="utf-8") as file:
        file.write(f"# Without this, training is quicker, but needs more labels.\n{SETTING}\n")


def _why_unsuited(rate: int, clip: float, events: Sequence[float]) -> str | None:
    if not LOWEST_RATE <= rate <= HIGHEST_AUDIBLE_RATE:
        return f"its band of 125 to 7,500 Hz does not suit a sample rate of {rate} Hz"
    if clip < SHORTEST_CLIP:
        return "it needs clips of a second or more"
    if events and statistics.median(events) < SHORTEST_EVENTS:
        return f"most events last under {SHORTEST_EVENTS} s, which is too short for it"
    return None
