"""A separator that knows the classes. It has a slot for each, and a last one for the rest.

It works on the power in a few dozen mel bands, which is what makes a slot for every class cheap.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from sedsep.detection.scaling import Scaler
from sedsep.features.limiter import remove_offset
from sedsep.features.logmel import SILENCE_DB
from sedsep.separation.bands import MelBands
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.networks import ClassMaskSettings
from sedsep.separation.separator import Separator

SILENT_POWER = 10 ** (SILENCE_DB / 10)
FRAMES_PER_STEP = 2
"""Activity is estimated once for this many frames of the STFT."""
EVERY_STEP, FIRST_STEP = slice(None), slice(1)
"""Whose masks to compute. Where only the activity is wanted, one step's cost least."""


class ClassSeparator(Separator):
    bands: MelBands

    def __init__(self, config: SeparatorConfig, classes: Sequence[str]) -> None:
        super().__init__(config, classes)
        assert isinstance(config.network, ClassMaskSettings)
        self.step_samples = FRAMES_PER_STEP * config.stft.hop
        self.scaler = Scaler("background", config.network.bands)
        self.bands = MelBands(self.stft.bins, config.network.bands)

    def forward(self, mixtures: Tensor) -> Tensor:
        classes = self.extract(mixtures, range(len(self.slots.classes)))
        return torch.cat([classes, (mixtures - classes.sum(1)).unsqueeze(1)], dim=1)

    def extract(self, mixtures: Tensor, classes: Sequence[int]) -> Tensor:
        """`[batch, sample]` to the sounds of these classes, `[batch, class, sample]`."""
        spectra = self.stft(remove_offset(mixtures))
        masks = self.estimate(decibels(self.band_powers(spectra)))[0].softmax(1)
        by_bin = (self.bands.to_bins(masks[:, index, : spectra.size(1)]) for index in classes)
        sounds = [self.stft.inverse(spectra * mask, mixtures.size(1)) for mask in by_bin]
        return torch.stack(sounds, dim=1)

    def activity(self, mixtures: Tensor, frames: int, frame_samples: int) -> Tensor:
        """The probability of each class, `[batch, frame, class]`, in frames of any length."""
        powers = self.band_powers(self.stft(remove_offset(mixtures)))
        steps = self.estimate(decibels(powers), FIRST_STEP)[1].sigmoid()
        centres = (torch.arange(frames, device=steps.device) + 0.5) * frame_samples
        places = (centres / self.step_samples - 0.5).clamp(0, steps.size(1) - 1)
        before, after = (steps[:, each.long()] for each in (places.floor(), places.ceil()))
        return before.lerp(after, (places - places.floor()).unsqueeze(1))

    def band_powers(self, spectra: Tensor) -> Tensor:
        """`[batch, frame, bin]` to `[batch, frame, band]`, padded to a whole number of steps."""
        powers = self.bands.powers(spectra)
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
