"""Separating sounds by the names of their classes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedsep.audio.recording import Recording
from sedsep.inference.pipeline import Pipeline
from sedsep.inference.separating import Separation, separate_with, source_scores
from sedsep.separation.class_separator import ClassSeparator
from sedsep.training.devices import mixed_precision, to_device

SURE_SCORE = 0.5
"""A source goes to a class in proportion to the detector's score, and wholly from this one up."""


def separate_by_name(
    pipeline: Pipeline, recordings: Sequence[Recording], classes: Sequence[str]
) -> Iterator[Separation]:
    """For each recording, the sound of each of `classes`, and then the rest."""
    return separate_with(pipeline, recordings, partial(_named_sounds, pipeline, classes), ())


@torch.inference_mode()
def _named_sounds(
    pipeline: Pipeline, classes: Sequence[str], clips: Tensor
) -> Iterable[tuple[np.ndarray, None]]:
    separator = pipeline.separator
    assert separator is not None
    indices = [pipeline.description.classes.index(name) for name in classes]
    if isinstance(separator, ClassSeparator):
        with mixed_precision(clips.device):
            sounds = separator.extract(clips, indices)
    elif slots := separator.slots.of_classes:
        sounds = pipeline.separate(clips)[:, [slots[index] for index in indices]]
    else:
        sounds = _weighted_by_scores(pipeline, indices, clips)
    sounds = torch.cat([sounds, (clips - sounds.sum(1)).unsqueeze(1)], dim=1)
    return [(each, None) for each in sounds.cpu().numpy()]


def _weighted_by_scores(pipeline: Pipeline, indices: Sequence[int], clips: Tensor) -> Tensor:
    """Class-agnostic sources, shared among the classes by what the detector finds in each."""
    sources = pipeline.separate(clips)
    gains = (source_scores(pipeline, clips, sources) / SURE_SCORE).clip(max=1)
    gains /= gains.sum(-1, keepdims=True).clip(min=1)
    sounds = []
    for index in indices:
        by_frame = to_device(gains[..., index].copy(), clips.device)
        by_sample = F.interpolate(by_frame, scale_factor=pipeline.frame_samples, mode="linear")
        by_sample = F.pad(by_sample, (0, clips.size(1) - by_sample.size(2)), "replicate")
        sounds.append((sources * by_sample).sum(1))
    return torch.stack(sounds, dim=1)
