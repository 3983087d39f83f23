"""A training step of a separator that knows the classes, and how it is validated."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sedsep.corpora.clip_set import ClipSet
from sedsep.detection.augmentation import AugmentationConfig
from sedsep.detection.conditions import Conditions
from sedsep.features.logmel import LogMel, LogMelConfig
from sedsep.scoring.checkpoints import frame_map
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.reference import Reference
from sedsep.separation.band_training import mask_targets
from sedsep.separation.class_examples import ExampleSource
from sedsep.separation.class_separator import (
    FRAMES_PER_STEP,
    SILENT_POWER,
    ClassSeparator,
    decibels,
)
from sedsep.separation.evaluation import ClassScores, class_scorer
from sedsep.separation.loss import ACTIVE_THRESHOLD
from sedsep.training import distributed
from sedsep.training.devices import to_device
from sedsep.training.task import Task

CONDITIONS = AugmentationConfig(plain_noise=0.06, low_pass=0.08, loud_sounds=0.1, clicks=0.1)
DECODED_EVERY = 2
"""Masks are computed for one step in this many. Neighbouring steps would teach little more."""
SI_SNR_WEIGHT, ACTIVITY_WEIGHT = 0.2, 3.0
VALIDATION_BATCH = 4


class ClassSeparatorTraining(Task):
    def __init__(
        self,
        separator: ClassSeparator,
        sources: Sequence[ExampleSource],
        clips_per_epoch: int,
        validation: Sequence[ClipSet],
        sample_rate: int,
        seed: int,
    ) -> None:
        """The `sources` take turns to supply a step's batch."""
        super().__init__()
        self.separator, self.sources, self.validation = separator, sources, validation
        self.sample_rate, self.seed, config = sample_rate, seed, separator.config
        self.steps_per_epoch = max(clips_per_epoch // config.batch.clips, 1)
        self.own_clips = config.batch.clips // distributed.world_size()
        # `Conditions` draws its noise and its clicks through a front end with the same bands.
        bands = LogMelConfig(**config.stft.model_dump(), mels=separator.bands.filters.size(1))
        self.front_end = LogMel(bands, sample_rate)
        self.conditions = Conditions(CONDITIONS, self.front_end, FRAMES_PER_STEP)

    def forward(self, step: int, progress: float) -> dict[str, Tensor]:
        random = np.random.default_rng([self.seed, step, distributed.rank()])
        turn, source = divmod(step, len(self.sources))
        powers, is_active = self.sources[source].draw(turn, self.own_clips, random)
        levels, is_kept = decibels(powers.sum(1)), torch.ones_like(is_active[..., :1])
        self.conditions.apply(levels.unsqueeze(1), [is_active, is_kept], random)
        decoded = slice(
            int(random.integers(min(DECODED_EVERY, is_kept.size(1)))), None, DECODED_EVERY
        )
        masks, activity = self.separator.estimate(levels, decoded)
        # Where a condition has replaced the sound, only the activity is learnt.
        powers = powers.unflatten(2, (-1, FRAMES_PER_STEP))[:, :, decoded]
        powers = (powers * is_kept[:, None, decoded, :, None]).flatten(2, 3)
        with torch.autocast(powers.device.type, enabled=False):
            cross_entropy, distortion = mask_losses(masks, powers)
            wrong_activity = F.binary_cross_entropy_with_logits(activity, is_active)
        return {
            "masks": cross_entropy,
            "si_snr": SI_SNR_WEIGHT * distortion,
            "activity": ACTIVITY_WEIGHT * wrong_activity,
        }

    def validate(self) -> dict[str, float]:
        """By SI-SNRi if there are stems, and otherwise by the frames' mean average precision."""
        stems = [clips for clips in self.validation if clips.kind == "separation"]
        name, measure = ("si_snri", self._si_snri) if stems else ("frame_map", self._frame_map)
        scores = [measure(clips) for clips in stems or self.validation]
        return dict.fromkeys([name, "score"], float(np.mean(scores))) if scores else {"score": 0.0}

    def result(self) -> nn.Module:
        return self.separator

    def _si_snri(self, clips: ClipSet) -> float:
        score = class_scorer(self.separator, clips)
        batches = distributed.own_batches(len(clips.data.clips), VALIDATION_BATCH)
        result = ClassScores(_from_all_ranks([score(rows) for rows in batches]))
        return result.metrics.get("named_si_snri", 0.0)

    def _frame_map(self, clips: ClipSet) -> float:
        separator, read, durations = self.separator, clips.reader(), clips.data.durations
        hop, device, classes = (
            separator.step_samples,
            separator.bands.filters.device,
            separator.slots.classes,
        )
        frames = -(-clips.samples // hop)
        own = [
            separator.activity(to_device(read(rows), device), frames, hop).cpu().numpy()
            for rows in distributed.own_batches(len(durations), VALIDATION_BATCH)
        ]
        seconds = hop / self.sample_rate
        scores = FrameScores(list(durations), _from_all_ranks(own), classes, seconds, durations)
        return frame_map(Reference(clips.data.events, durations, classes), scores)


def mask_losses(logits: Tensor, powers: Tensor) -> tuple[Tensor, Tensor]:
    """Two losses of the masks' logits, given the slots' true powers `[clip, slot, frame, band]`.

    The first is the cross-entropy with each slot's share of the power. The second is minus the
    SI-SNR in decibels of the classes that are present, on average over the sounds' phases.
    """
    log_masks, powers = logits.log_softmax(1).flatten(2), powers.flatten(2)
    mixture = powers.sum(1, keepdim=True) + SILENT_POWER
    targets = mask_targets(powers, mixture)
    # A slot counts by the square root of its share, so that brief sounds are not overlooked.
    shares = targets.sum(2)
    weights = (shares + 1e-3).rsqrt()
    weights = weights / (weights * shares).sum(1, keepdim=True).clamp_min(1e-6)
    cross_entropy = -((log_masks * targets).sum(2) * weights).sum() / len(powers)

    masks, classes, total = log_masks[:, :-1].exp(), powers[:, :-1], mixture.sum(2)
    energies, products, estimated = (
        each.sum(2) / total for each in (classes, masks * classes, masks * masks * mixture)
    )
    explained = products.square() / (energies * estimated + 1e-18)
    ratios = ((1 - explained).clamp_min(0) + ACTIVE_THRESHOLD) / (explained + ACTIVE_THRESHOLD)
    is_present = energies > 1e-6
    return cross_entropy, 10 * (ratios.log10() * is_present).sum() / is_present.sum().clamp_min(1)


def _from_all_ranks(batches: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(distributed.gather_lists(batches))
