"""Choosing how a detector learns: its targets, batches, augmentation and schedule."""

from sedsep.design.choices import Design
from sedsep.design.events import EventStatistics

RARE_SHARE = 0.25
"""Events are rare if fewer of the clips than this can hold one."""
EVENT_SHARE = 0.5


def choose_targets(design: Design, events: EventStatistics) -> None:
    reason = "since each frame's target is the share of it that an event covers"
    design.quick.announce("Onsets and offsets: finer than a frame", {"partial_frames": True}, reason)
    if events.never_overlap:
        reason = f"since the {events.count} training events do not overlap"
        design.quick.announce("Decoding: one class at a time", {"one_at_a_time": True}, reason)
    reason = "No fixed filter or threshold can swamp these scores, at any length of event."
    design.quick.add("select_by", ["tuned_collar_f1", "frame_map"], reason)
