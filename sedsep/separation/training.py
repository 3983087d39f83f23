"""What a step of separator training computes, and how the separator is validated."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sedsep.scoring.separation import MixtureScore, SeparationResult, score_mixture
from sedsep.separation.band_training import BandMagnitudes, band_loss
from sedsep.separation.loss import variable_source_loss
from sedsep.separation.mixtures import Mixtures, Stems
from sedsep.separation.separator import Separator
from sedsep.training import distributed
from sedsep.training.batches import Sampler
from sedsep.training.devices import to_device
from sedsep.training.task import Task

VALIDATION_BATCH = 4


class SeparatorTraining(Task):
    def __init__(
        self,
        separator: Separator,
        train: Sequence[Stems],
        validation: Sequence[Stems],
        sample_rate: int,
        seed: int,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.separator, self.config = separator, separator.config
        self.sample_rate, self.seed = sample_rate, seed
        self.mixtures = Mixtures(train, separator.slots, device)
        waveforms = self.mixtures.waveforms
        self.stems = BandMagnitudes(waveforms, separator) if separator.bands else waveforms
        self.validation_mixtures = (
            Mixtures(validation, separator.slots, device) if validation else None
        )
        self.all_clips = np.arange(len(self.mixtures))
        several = np.flatnonzero(self.mixtures.stem_counts > 1)
        self.multi_source_clips = several if len(several) else self.all_clips
        self.steps_per_epoch = self._sampler(self.all_clips).steps_per_pass

    def forward(self, step: int, progress: float) -> dict[str, Tensor]:
        start = self.config.loss.inactive_from
        clips = self.all_clips if progress >= start else self.multi_source_clips
        weight = self.config.loss.inactive_weight if progress >= start else 0.0
        clips, permuted = clips[self._sampler(clips).batch(step)], self.separator.slots.permuted
        stems = self._augmented_stems(clips, step)
        if self.separator.bands:
            powers = self.mixtures.gather(clips, stems.square().flatten(1))
            powers = powers.unflatten(2, stems.shape[1:])
            return band_loss(powers, self.separator.log_band_masks(powers.sum(1)), permuted, weight)
        references = self.mixtures.gather(clips, stems)
        estimates = self.separator(references.sum(1))
        active, inactive = variable_source_loss(references, estimates, permuted)
        return {"active": active, "inactive": weight * inactive}

    def validate(self) -> dict[str, float]:
        if self.validation_mixtures is None:
            return {"score": 0.0}
        scores: list[MixtureScore] = []
        for clips in distributed.own_batches(len(self.validation_mixtures), VALIDATION_BATCH):
            references = self.validation_mixtures.references(clips)
            estimates = self.separator(references.sum(1))
            scores += map(score_mixture, references.cpu().numpy(), estimates.cpu().numpy())
        metrics = SeparationResult(distributed.gather_lists(scores)).metrics
        found = {key: metrics[key] for key in ("msi", "single_source_si_snr") if key in metrics}
        # Copying the input gives a perfect single-source SI-SNR (1S), so that gets little weight.
        return found | {"score": found.get("msi", 0) + found.get("single_source_si_snr", 0) / 20}

    def result(self) -> nn.Module:
        return self.separator

    def _sampler(self, clips: np.ndarray) -> Sampler:
        return Sampler(len(clips), self.config.batch.clips, [self.seed])

    def _augmented_stems(self, clips: np.ndarray, step: int) -> Tensor:
        """Waveforms `[stem, sample]`, or for band masks magnitudes `[stem, frame, band]`."""
        batch = self.config.batch
        random = np.random.default_rng([self.seed, step, distributed.rank()])
        stems = self.stems[self.mixtures.stem_rows(clips, random if batch.remix else None)]
        rate = self.sample_rate / (self.config.stft.hop if self.separator.bands else 1)
        whole = stems.size(1)
        length = min(max(round(batch.seconds * rate), 1), whole) if batch.seconds else whole
        if batch.remix:
            stems = _excerpts_with_sound(stems, length)
        elif length < whole:
            start = random.integers(whole - length + 1)
            stems = stems[:, start : start + length]
        if batch.gain_db:
            shape = len(stems), *[1] * (stems.ndim - 1)
            gains = 10 ** (random.uniform(-batch.gain_db, batch.gain_db, shape) / 20)
            stems = stems * to_device(gains.astype(np.float32), stems.device)
        return stems


def _excerpts_with_sound(stems: Tensor, length: int) -> Tensor:
    """A random excerpt of each stem that includes a loud moment, wrapping around at the end."""
    count, whole = stems.shape[:2]
    block = max(whole // 100, 1)
    loudness = stems[:, : whole - whole % block].view(count, whole // block, -1).norm(dim=2)
    moments = (loudness * torch.rand_like(loudness)).argmax(1) * block
    starts = (moments - torch.randint_like(moments, max(length - block, 1))) % whole
    looped = torch.cat([stems, stems[:, :length]], dim=1)
    excerpts = looped.unfold(1, length, 1).movedim(-1, 2)
    return excerpts[torch.arange(count, device=stems.device), starts]
