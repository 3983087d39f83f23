"""Data augmentation of log-mel features, `[clip, signal, frame, mel]` in decibels.

`aligned` is a list of the tensors that must change in step with the features: the targets, then a
pretrained encoder's embeddings if there are any. `conditions` has the augmentations that imitate
poor recordings.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat
from torch import Tensor

from sedsep.config import Config
from sedsep.detection.scaling import QUIETEST_SOUND_DB, frame_levels
from sedsep.training.devices import to_device
from sedsep.training.schedule import Fraction

NEPERS_PER_DB = math.log(10) / 20


class AugmentationConfig(Config):
    mixup: Fraction = 0.0
    """The share of steps on which each labelled clip and its labels are averaged with another's."""
    overlay: Fraction = 0.0
    """The share of steps on which each labelled clip is added to another, with its labels."""
    time_shift: bool = False
    """Whether strongly labelled clips are rotated in time."""
    filter_db: NonNegativeFloat = 0.0
    """The largest gain of a random equaliser for each clip (FilterAugment)."""
    frequency_mask: Fraction = 0.0
    """The largest share of the bands that is masked (SpecAugment)."""
    level_db: NonNegativeFloat = 0.0
    """The largest random change of a clip's level after scaling."""
    plain_noise: Fraction = 0.0
    """The share of clips that are replaced by plain noise, or wholly or in part by silence."""
    low_pass: Fraction = 0.0
    """The share of clips that lose their upper bands, as if recorded at a lower sample rate."""
    loud_sounds: Fraction = 0.0
    """The share of clips in which the sounds of a short stretch are made far louder."""
    clicks: Fraction = 0.0
    """The share of clips that get an unlabelled click."""
    loop: Fraction = 0.0
    """The share of strongly labelled clips that are replaced by a loop of a short excerpt."""


def blend(
    features: Tensor,
    aligned: list[Tensor],
    config: AugmentationConfig,
    random: np.random.Generator,
) -> tuple[Tensor, list[Tensor]]:
    """Apply mixup, overlay or neither, to clips that have the same kind of label."""
    choice = random.random()
    if choice >= config.mixup + config.overlay:
        return features, aligned
    partners = to_device(random.permutation(len(features)), features.device)
    if choice < config.mixup:
        return mixup(features, aligned, partners, random.beta(0.2, 0.2))
    return overlay(features, aligned, partners)


def mixup(
    features: Tensor, aligned: list[Tensor], partners: Tensor, weight: float
) -> tuple[Tensor, list[Tensor]]:
    """Average each clip's linear mel magnitudes, and its targets, with its partner's."""
    magnitudes = (features * NEPERS_PER_DB).exp_()
    blended = weight * magnitudes + (1 - weight) * magnitudes[partners]
    return blended.log_().div_(NEPERS_PER_DB), [
        each[partners].lerp(each, weight) for each in aligned
    ]


def overlay(
    features: Tensor, aligned: list[Tensor], partners: Tensor
) -> tuple[Tensor, list[Tensor]]:
    """Add each clip's power to its partner's. The result has the labels of both."""
    # The two are first brought to the same mean level, so that neither drowns out the other.
    # Padding does not count: it would make a short recording seem quiet, and be turned up.
    mixtures = features[:, :1]
    sounding = torch.where(frame_levels(mixtures) > QUIETEST_SOUND_DB, mixtures, torch.nan)
    level = sounding.nanmean((1, 2, 3), keepdim=True).nan_to_num()
    powers = ((features - level) * (2 * NEPERS_PER_DB)).exp_()
    overlaid = (powers + powers[partners]).log_().div_(2 * NEPERS_PER_DB).add_(level)
    return overlaid, [each.maximum(each[partners]) for each in aligned]


def shift(
    features: Tensor, aligned: list[Tensor], frames: int, pooling: int
) -> tuple[Tensor, list[Tensor]]:
    """Rotate in time by `frames` output frames, each of which is `pooling` frames of features.

    Features past the last whole output frame stay in place.
    """
    covered = aligned[0].size(-2) * pooling
    moved = features[:, :, :covered].roll(frames * pooling, 2)
    moved = torch.cat([moved, features[:, :, covered:]], dim=2)
    return moved, [each.roll(in_steps_of(each, frames, aligned[0]), -2) for each in aligned]


def in_steps_of(tensor: Tensor, frames: int, targets: Tensor) -> int:
    """How many steps of an aligned `tensor` last as long as these `frames` of the `targets`."""
    return round(frames * tensor.size(-2) / targets.size(-2))


def equalise(features: Tensor, largest_db: float, random: np.random.Generator) -> Tensor:
    """Add a gain curve that joins 3 to 8 random points across the bands (FilterAugment)."""
    levels = torch.rand(len(features), 1, int(random.integers(3, 9)), device=features.device)
    gains = F.interpolate(2 * levels - 1, features.size(-1), mode="linear", align_corners=True)
    return features.add(gains.unsqueeze(2), alpha=largest_db)


def vary_level(scaled: Tensor, largest_db: float) -> Tensor:
    """Move each scaled clip up or down, so that a class is known by more than its level."""
    gains = torch.empty(len(scaled), 1, 1, 1, device=scaled.device).uniform_(-1, 1)
    return scaled.add(gains, alpha=largest_db / 20)


def mask_bands(scaled: Tensor, largest_share: float) -> Tensor:
    """Replace a random run of bands in each clip by the clip's mean."""
    width, place = torch.rand(2, len(scaled), 1, 1, 1, device=scaled.device)
    width = width * largest_share
    bands = torch.linspace(0, 1, scaled.size(-1), device=scaled.device) - place * (1 - width)
    return torch.where((bands >= 0) & (bands < width), scaled.mean((2, 3), keepdim=True), scaled)
