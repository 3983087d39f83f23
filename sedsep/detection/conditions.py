"""Augmentation that imitates what real recordings hold and training sets often lack: stretches of
plain noise or digital silence, missing upper bands, very loud sounds, and sounds that never stop.

It works on log-mel features, so it serves stored clips as well as dynamic mixing.
"""

import numpy as np
import torch
from torch import Tensor

from sedsep.detection.augmentation import AugmentationConfig, in_steps_of
from sedsep.detection.scaling import background_level, frame_levels
from sedsep.features.logmel import SILENCE_DB, LogMel
from sedsep.training.devices import to_device

# From a little darker than brown noise to a little brighter than white.
NOISE_SLOPES_DB_PER_OCTAVE = (-7.0, 1.0)
CLICK_ABOVE_BACKGROUND_DB = (10.0, 70.0)
NOISE_BELOW_BACKGROUND_DB = (0.0, 50.0)
SILENCE_SHARE = 0.3
WHOLE_CLIP_SHARE = 0.4
# As a share of the bands. Audio at half the model's rate fills about three quarters of them.
LOWEST_CUTOFF = 0.45
# A clip is not low-passed if a labelled class would keep less than this share of its sound.
LEAST_AUDIBLE_SHARE = 0.3


class Conditions:
    """Features are `[clip, signal, frame, mel]`. `aligned` is as in `augmentation`."""

    def __init__(self, config: AugmentationConfig, front_end: LogMel, pooling: int) -> None:
        self.config, self.front_end, self.pooling = config, front_end, pooling
        self._white_noise: Tensor | None = None

    def apply(self, features: Tensor, aligned: list[Tensor], random: np.random.Generator) -> None:
        """Give each condition to its share of the clips, in place. All have one kind of label."""
        is_strong = aligned[0].ndim == 3
        for share, change in (
            (self.config.loop * is_strong, self._loop),
            (self.config.loud_sounds, self._make_loud),
            (self.config.clicks, self._add_click),
            (self.config.plain_noise, self._replace_by_noise),
            (self.config.low_pass, self._low_pass),
        ):
            if not share:  # Draw no numbers, so that training without conditions is unchanged.
                continue
            for clip in np.flatnonzero(random.random(len(features)) < share):
                change(features[clip], [each[clip] for each in aligned], random)

    def _loop(self, clip: Tensor, aligned: list[Tensor], random: np.random.Generator) -> None:
        """Repeat an excerpt, so that an event can fill the clip and be its own background."""
        start, length = _excerpt(len(aligned[0]), 0.3, random)
        # How many steps of each tensor make one frame of the targets.
        factors = [self.pooling, *(each.size(-2) / len(aligned[0]) for each in aligned)]
        for each, factor in zip([clip, *aligned], factors, strict=True):
            middles = torch.arange(each.size(-2), device=clip.device) + 0.5
            order = (middles % (length * factor) + start * factor).long()
            each.copy_(each[..., order.clamp_(max=each.size(-2) - 1), :])

    def _make_loud(self, clip: Tensor, aligned: list[Tensor], random: np.random.Generator) -> None:
        """Within an excerpt, turn each frame up in proportion to its rise above the background."""
        start, length = _excerpt(clip.size(1), 0.4, random)
        levels = frame_levels(clip[None])
        rise = (levels - background_level(levels) - 3).clamp(0, 20)[0]
        clip[:, start : start + length] += random.uniform(0.5, 3) * rise[:, start : start + length]

    def _add_click(self, clip: Tensor, aligned: list[Tensor], random: np.random.Generator) -> None:
        """Add a few samples of a pulse or of noise, anywhere in the clip."""
        window, hop = len(self.front_end.window), self.front_end.hop
        click = np.zeros((1, 2 * window + hop), np.float32)
        is_noise, samples = random.integers(2), random.integers(1, hop // 16 + 2)
        shape = random.standard_normal(samples) if is_noise else np.ones(samples)
        click[0, window + random.integers(hop) :][: len(shape)] = shape
        decibels = self.front_end(to_device(click, clip.device))[0, : clip.size(1)]
        gain = _background(clip) - frame_levels(decibels).max()
        heard = clip[:, random.integers(clip.size(1)) :][:, : len(decibels)]
        decibels = decibels[: heard.size(1)] + gain + random.uniform(*CLICK_ABOVE_BACKGROUND_DB)
        heard.clamp_(min=decibels)

    def _replace_by_noise(
        self, clip: Tensor, aligned: list[Tensor], random: np.random.Generator
    ) -> None:
        """Replace the clip, or silence all but an excerpt, which needs strong labels."""
        if aligned[0].ndim == 1 or random.random() < WHOLE_CLIP_SHARE:
            clip.copy_(self._noise(clip, random))
            for each in aligned:
                each.zero_()
            return
        frames = len(aligned[0])
        start, length = _excerpt(frames, 0.9, random)
        # Half of the excerpts begin the clip, as a short recording does before its padding.
        start *= int(random.integers(2))
        for first, stop in (0, start), (start + length, frames + 1):
            outside = slice(first * self.pooling, stop * self.pooling)
            # Between fainter noise, the excerpt's background would be an unlabelled noise burst.
            clip[:, outside] = SILENCE_DB
            for each in aligned:
                steps = (in_steps_of(each, frame, aligned[0]) for frame in (first, stop))
                each[..., slice(*steps), :] = 0

    def _low_pass(self, clip: Tensor, aligned: list[Tensor], random: np.random.Generator) -> None:
        """Replace the bands above a random cutoff by faint noise or silence."""
        bands = clip.size(-1)
        cutoff = bands * random.uniform(LOWEST_CUTOFF, 1)
        ramp = (np.arange(bands) - cutoff) / random.uniform(0.5, 3)
        removed = to_device(ramp.clip(0, 1).astype(np.float32), clip.device)
        # A label whose sound has been removed would teach the detector to guess.
        removed = removed * self._stays_audible(clip[0], aligned[0], removed == 0)
        noise = self._noise(clip, random) - 10
        clip.copy_((clip - 100 * removed).maximum(noise.minimum(clip)))

    def _stays_audible(self, mixture: Tensor, targets: Tensor, passed: Tensor) -> Tensor:
        """Whether every labelled class has enough of its sound in the `passed` bands."""
        # A class's sound is what rises above each band's floor while the class is labelled.
        floor = mixture.kthvalue(len(mixture) // 4 + 1, dim=0).values
        rise = (mixture - floor - 6).clamp_min(0).square()
        if targets.ndim == 1:
            by_class = targets[:, None] * rise.sum(0)
        else:
            by_frame = rise[: len(targets) * self.pooling].unflatten(0, (-1, self.pooling)).sum(1)
            by_class = targets.T @ by_frame
        return ((by_class * passed).sum(1) >= LEAST_AUDIBLE_SHARE * by_class.sum(1)).all()

    def _noise(self, clip: Tensor, random: np.random.Generator) -> Tensor:
        """`[frame, mel]`: silence, or noise of a random colour below the clip's background."""
        frames = clip.size(1)
        if random.random() < SILENCE_SHARE:
            return torch.full_like(clip[0], SILENCE_DB)
        if self._white_noise is None:
            samples = 8 * frames * self.front_end.hop + len(self.front_end.window)
            white = np.random.default_rng(0).standard_normal((1, samples), np.float32)
            self._white_noise = self.front_end(to_device(white, clip.device))[0]
        octaves = self.front_end.filters.argmax(0).clamp_min(1).log2()
        start = random.integers(len(self._white_noise) - frames)
        slope = random.uniform(*NOISE_SLOPES_DB_PER_OCTAVE)
        noise = self._white_noise[start : start + frames] + slope * octaves
        gain = _background(clip) - frame_levels(noise).mean()
        return (noise + gain - random.uniform(*NOISE_BELOW_BACKGROUND_DB)).clamp_min_(SILENCE_DB)


def _excerpt(frames: int, largest_share: float, random: np.random.Generator) -> tuple[int, int]:
    """A random start and length, of at least a tenth of the frames."""
    length = max(1, round(frames * random.uniform(0.1, largest_share)))
    return int(random.integers(frames - length + 1)), length


def _background(clip: Tensor) -> Tensor:
    return background_level(frame_levels(clip[None, :1])).squeeze()
