"""Choosing the collar and the headline metrics that validation, tuning and the report use."""

from sedsep.design.choices import Choices, time_text
from sedsep.design.events import EventStatistics
from sedsep.design.timescale import LONGEST_COLLAR
from sedsep.scoring.psds import why_psds_misleads

GRID_STEPS_PER_COLLAR = 5


def choose_scoring(
    recipe: Choices, events: EventStatistics, collar: float, test_seconds: float
) -> None:
    reason = f"for events of about {time_text(events.median_length)}"
    if collar == LONGEST_COLLAR:
        reason = f"as is usual {reason}"
    elif events.short_gap < events.median_length / 2:
        reason += f" that may be only {time_text(events.short_gap)} apart"
    recipe.announce(f"Collar: {time_text(collar)}", {"scoring.collar": collar}, reason)

    if events.fill_a_sequence:
        values = {
            "scoring.headline": ["collar_f1", "sequence_error", "frame_error"],
            "scoring.frame": round(collar / GRID_STEPS_PER_COLLAR, 6),
        }
        title = "Main scores: events found on time, errors in their order, and mislabelled time"
        recipe.announce(title, values, "since the events form sequences")
        return
    # The test set's labels are not read, so its events are taken to be as dense as in training.
    expected = round(events.count * test_seconds / events.seconds)
    if test_seconds and why_psds_misleads(test_seconds, expected, events.classes):
        headline = {"scoring.headline": ["collar_f1", "intersection_f1"]}
        title = "Main scores: events found on time, and events found by overlap"
        reason = (
            "since the test audio is too short or too busy for false alarms an hour to say much"
        )
        recipe.announce(title, headline, reason)
