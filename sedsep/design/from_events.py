"""The part of a design that follows from strong labels: how events are heard, learnt and scored."""

import logging
from dataclasses import dataclass

import pandas as pd

from sedsep.corpora.own.sets import OwnCorpus
from sedsep.design.band import find_band
from sedsep.design.choices import Design
from sedsep.design.events import EventStatistics
from sedsep.design.front_end import choose_front_end, window_samples
from sedsep.design.scoring import choose_scoring
from sedsep.design.timescale import Timescale
from sedsep.design.training import (
    choose_augmentation,
    choose_batch,
    choose_schedule,
    choose_targets,
)
from sedsep.design.training_split import TrainingSplit

logger = logging.getLogger(__name__)

FEWEST_EVENTS = 5


@dataclass(frozen=True)
class EventDesigner:
    split: TrainingSplit
    events: EventStatistics
    timescale: Timescale

    @classmethod
    def of(cls, corpus: OwnCorpus, events: pd.DataFrame, seed: int) -> "EventDesigner | None":
        """None if there are too few `events`, which are those of all splits, to go by."""
        split = TrainingSplit.of(corpus, events, seed) if len(events) >= FEWEST_EVENTS else None
        if split is None or len(split.sounds) < FEWEST_EVENTS:
            message = "The detector is the general one: a design needs %d timed training events."
            logger.info(message, FEWEST_EVENTS)
            return None
        statistics = EventStatistics.of(split.sounds, split.seconds)
        return cls(split, statistics, Timescale.of(statistics))

    def add_to(self, design: Design, channel: int | None, is_fine_tuned: bool) -> None:
        """The recipe must have its rate and clip. A model to fine-tune brings its own front end."""
        events, frame = self.events, self.timescale.frame
        rate, clip = (design.recipe.values[key] for key in ("sample_rate", "clip_seconds"))
        band = find_band(self.split.sounds, rate, window_samples(frame, rate), channel)
        if not is_fine_tuned:
            choose_front_end(design.quick, events, band, frame, rate)
            choose_batch(design.quick, clip / frame)
        choose_targets(design.quick, events)
        choose_augmentation(design.quick, events, band)
        choose_schedule(design, events)
        choose_scoring(design.recipe, events, self.timescale.collar, self.split.test_seconds)
