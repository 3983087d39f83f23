"""A separator that knows the classes. It has a slot for each, and a last one for the rest.

It works on the power in a few dozen mel bands, which is what makes a slot for every class cheap.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedsep.detection.scaling import Scaler
from sedsep.features.limiter import remove_offset
from sedsep.features.logmel import SILENCE_DB, magnitude
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.networks import ClassMaskSettings
from sedsep.separation.separator import Separator

SILENT_POWER = 10 ** (SILENCE_DB / 10)
# The mel scale turns from linear to logarithmic at 700 Hz. This is that share of a band of 8 kHz.
MEL_CORNER = 700 / 8000
FRAMES_PER_STEP = 2
"""Activity is estimated once for this many frames of the STFT."""
EVERY_STEP, NO_STEP = slice(None), slice(1)


class ClassSeparator(Separator):
    filters: Tensor

    def __init__(self, config: SeparatorConfig, classes: Sequence[str]) -> None:
        super().__init__(config, classes)
        assert isinstance(config.network, ClassMaskSettings)
        self.step_samples = FRAMES_PER_STEP * config.stft.hop
        self.scaler = Scaler("background", config.network.bands)
        filters = _band_filters(self.stft.bins, config.network.bands)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, mixtures: Tensor) -> Tensor:
        classes = self.extract(mixtures, range(len(self.slots.classes)))
        return torch.cat([classes, (mixtures - classes.sum(1)).unsqueeze(1)], dim=1)

    def extract(self, mixtures: Tensor, classes: Sequence[int]) -> Tensor:
        """`[batch, sample]` to the sounds of these classes, `[batch, class, sample]`."""
        spectra = self.stft(remove_offset(mixtures))
        masks = self.estimate(decibels(self.band_powers(spectra)))[0].softmax(1)
        with torch.autocast(mixtures.device.type, enabled=False):
            by_bin = (masks[:, index, : spectra.size(1)] @ self.filters.T for index in classes)
            sounds = [self.stft.inverse(spectra * mask, mixtures.size(1)) for mask in by_bin]
        return torch.stack(sounds, dim=1)

    def activity(self, mixtures: Tensor, frames: int, frame_samples: int) -> Tensor:
        """The probability of each class, `[batch, frame, class]`, in frames of any length."""
        powers = self.band_powers(self.stft(remove_offset(mixtures)))
        steps = self.estimate(decibels(powers), NO_STEP)[1].sigmoid()
        centres = (torch.arange(frames, device=steps.device) + 0.5) * frame_samples
        places = (centres / self.step_samples - 0.5).clamp(0, steps.size(1) - 1)
        before, after = (steps[:, each.long()] for each in (places.floor(), places.ceil()))
        return before.lerp(after, (places - places.floor()).unsqueeze(1))

    def band_powers(self, spectra: Tensor) -> Tensor:
        """`[batch, frame, bin]` to `[batch, frame, band]`, padded to a whole number of steps."""
        with torch.autocast(spectra.device.type, enabled=False):
            powers = magnitude(spectra).square() @ self.filters
        return F.pad(powers, (0, 0, 0, -powers.size(1) % FRAMES_PER_STEP))

    def estimate(self, levels: Tensor, decoded: slice = EVERY_STEP) -> tuple[Tensor, Tensor]:
        """From decibels `[batch, frame, band]` to the logits that `ClassMaskSettings` describes."""
        masks, activity = self.network(self.scaler(levels.unsqueeze(1))[:, 0], decoded)
        (batch, frames, bands), slots = levels.shape, self.slots.count
        steps, check = range(frames // FRAMES_PER_STEP), self.config.network.check_output
        frames = FRAMES_PER_STEP * len(steps[decoded])
        check(masks, batch=batch, slot=slots, frame=frames, band=bands)
        check(activity, batch=batch, step=len(steps), label=slots - 1)
        return masks.to(torch.float32, memory_format=torch.contiguous_format), activity.float()


def build_separator(config: SeparatorConfig, classes: Sequence[str]) -> Separator:
    return (ClassSeparator if config.knows_classes else Separator)(config, classes)


def decibels(powers: Tensor) -> Tensor:
    return 10 * powers.clamp_min(SILENT_POWER).log10()


def _band_filters(bins: int, bands: int) -> Tensor:
    """Triangles `[bin, band]` that sum to 1 in each bin, so they also interpolate masks."""
    mels = np.log1p(np.linspace(0, 1, bins) / MEL_CORNER)
    distances = np.abs((bands - 1) * mels[:, None] / mels[-1] - np.arange(bands))
    return torch.from_numpy((1 - distances).clip(0)).float()
