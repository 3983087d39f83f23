"""Choosing how a detector learns: its targets, batches, augmentation and schedule."""

from sedsep.design.band import Band
from sedsep.design.choices import Choices, Design
from sedsep.design.events import EventStatistics
from sedsep.design.timescale import CLIP_FRAMES

USUAL_BATCH, SMALLEST_BATCH = 12, 4
SEQUENCE_STEPS, SEQUENCE_STEPS_PER_EVENT = (600, 1500), 0.25
REMIX_STEPS, REMIX_STEPS_PER_EVENT = (1000, 2500), 8
NARROW_SPEEDS = [0.95, 1.05]
WIDE_VARIATION = {"pitch": [-3, 3], "variation.speed": [0.75, 1.33], "variation.equaliser_db": 12}
SHORTEST_PITCH_SHIFTED = 0.3
"""In seconds. A pitch shift moves edges by up to 20 ms, which shorter events cannot spare."""


def choose_targets(detector: Choices, events: EventStatistics) -> None:
    reason = "since each frame's target is the share of it that an event covers"
    detector.announce("Onsets and offsets: finer than a frame", {"partial_frames": True}, reason)
    if events.never_overlap:
        reason = f"since the {events.count} training events do not overlap"
        detector.announce("Decoding: one class at a time", {"one_at_a_time": True}, reason)
    reason = "No fixed filter or threshold can swamp these scores, at any length of event."
    detector.add("select_by", ["tuned_collar_f1", "frame_map"], reason)


def choose_batch(detector: Choices, clip_frames: float) -> None:
    clips = max(round(1.5 * CLIP_FRAMES * USUAL_BATCH / clip_frames), SMALLEST_BATCH)
    if clips < USUAL_BATCH:
        reason = f"since a clip has as many as {clip_frames:.0f} frames"
        detector.announce(f"Batch: {clips} strong clips", {"batch.strong": clips}, reason)


def choose_augmentation(detector: Choices, events: EventStatistics, band: Band) -> None:
    if events.fill_a_sequence:
        values = {
            "remix.background_share": 0,
            "remix.events": 0,
            "remix.variation.speed": NARROW_SPEEDS,
            "remix.variation.equaliser_db": 4,
            "augmentation.overlay": 0,
            "augmentation.loop": 0,
            "augmentation.time_shift": False,
        }
        title = "Augmentation: excerpts are varied whole, and never overlaid"
        detector.announce(title, values, "since the events' order and rhythm must be kept")
        values = {
            "augmentation.level_db": 3,
            "augmentation.filter_db": 3,
            "augmentation.loud_sounds": 0,
            "augmentation.low_pass": 0,
        }
        detector.announce("Changes of level: small", values, "since large ones blur the edges")
        return
    title = "Augmentation: events are remixed over the recordings' own backgrounds"
    if band.classes_are_narrow:
        reason = "and change little in speed, since frequency tells the classes apart"
        detector.announce(title, {"remix.variation.speed": NARROW_SPEEDS}, reason)
    elif events.short_length >= SHORTEST_PITCH_SHIFTED:
        values = {f"remix.{key}": value for key, value in WIDE_VARIATION.items()}
        detector.announce(title, values, "and widely varied, since few sounds stand for each class")
    else:
        detector.announce(title, {"remix": True}, "which makes the most of the labels")


def choose_schedule(design: Design, events: EventStatistics) -> None:
    (fewest, most), per_event = REMIX_STEPS, float(REMIX_STEPS_PER_EVENT)
    if events.fill_a_sequence:
        (fewest, most), per_event = SEQUENCE_STEPS, SEQUENCE_STEPS_PER_EVENT
    steps = int(min(max(round(per_event * events.count, -2), fewest), most))
    reason = f"for {events.count} events in {events.classes} classes"
    design.quick.announce(f"Training: {steps} steps or more", {"training.min_steps": steps}, reason)
    design.best.add("training.min_steps", 2 * steps, "Twice as many as the quick preset takes.")
