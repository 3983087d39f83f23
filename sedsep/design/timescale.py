"""Choosing the collar, the frame and the clip from the events' lengths and gaps."""

import math
from dataclasses import dataclass

from sedsep.design.events import EventStatistics

# The general preset's, which suit everyday sounds.
LONGEST_COLLAR, LONGEST_FRAME, LONGEST_CLIP = 0.2, 0.064, 10.0
SHORTEST_FRAME = 0.0005
FRAMES_PER_COLLAR = 2.5
CLIP_FRAMES = 160
"""A training step costs in proportion to the frames in a clip."""
CONTEXT_EVENTS = 5


@dataclass(frozen=True)
class Timescale:
    """Times are in seconds."""

    collar: float
    frame: float
    clip: float

    @classmethod
    def of(cls, events: EventStatistics) -> "Timescale":
        collar = events.median_length / 2
        if collar < LONGEST_COLLAR:
            # A collar should not reach the next event, but no label is precise to any degree.
            collar = max(min(collar, events.short_gap), events.median_length / 6)
        collar = min(max(float(f"{collar:.1g}"), 2 * SHORTEST_FRAME), LONGEST_COLLAR)
        wanted = max(min(collar / FRAMES_PER_COLLAR, events.short_length / 2), collar / 8)
        halvings = max(round(math.log2(LONGEST_FRAME / wanted)), 0)
        frame = max(LONGEST_FRAME / 2**halvings, SHORTEST_FRAME)
        # Rhythm and order tell classes apart, so a clip should hold several events of a series.
        clip, context = CLIP_FRAMES * frame, CONTEXT_EVENTS * events.period
        if events.come_in_series and context > clip:
            clip *= 2
        return cls(collar, frame, min(round(clip, 6), LONGEST_CLIP))
