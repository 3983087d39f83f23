"""One step of mean-teacher training: the teacher is a moving average of the student."""

import copy
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sedsep.detection import augmentation
from sedsep.detection.clips import FeatureSet, by_kind, event_targets
from sedsep.detection.conditions import Conditions
from sedsep.detection.detector import Detector
from sedsep.detection.head import Prediction
from sedsep.detection.validation import Validation
from sedsep.errors import UserError
from sedsep.training import distributed
from sedsep.training.batches import Sampler
from sedsep.training.devices import to_device
from sedsep.training.dynamic_mixing import Mixer
from sedsep.training.schedule import ramp
from sedsep.training.task import Task

REVIEWED_SHARE = 1 / 3
"""A batch has this many reviewed clips for each of `batch.strong`, if there are any."""
EMBEDDED_STEPS = 1500
"""YAMNet costs more than the rest of a step, and its network has learnt enough after this many."""


class MeanTeacher(Task):
    def __init__(
        self,
        detector: Detector,
        train: Sequence[FeatureSet],
        validation: Sequence[FeatureSet],
        seed: int,
        device: torch.device,
        mixer: Mixer | None = None,
        to_signals: Callable[[Tensor], Tensor] = lambda mixtures: mixtures.unsqueeze(1),
        to_embeddings: Callable[[Tensor], list[Tensor]] = lambda signals: [],
    ) -> None:
        """With `mixer`, strong clips come from dynamic mixing. `to_signals` then turns its mixtures
        into the detector's input, `[clip, signal, sample]`, separating them if need be, and
        `to_embeddings` gives a pretrained encoder's embeddings of those.
        """
        super().__init__()
        self.config, self.seed, self.mixer = detector.config, seed, mixer
        self.to_signals, self.to_embeddings = to_signals, to_embeddings
        sizes, ranks = self.config.batch.model_dump(), distributed.world_size()
        sizes["reviewed"] = ranks * math.ceil(REVIEWED_SHARE * sizes["strong"] / ranks)
        self.clips = by_kind([each for each in train if sizes[each.kind]], device)
        self.targets = {kind: clips.targets(detector) for kind, clips in self.clips.items()}
        self.samplers = {
            kind: Sampler(len(clips), sizes[kind], [seed, stream])
            for stream, (kind, clips) in enumerate(self.clips.items())
        }
        if sum(sampler.own_size for sampler in self.samplers.values()) < 2:
            raise UserError(
                "batch normalisation needs two clips in each process. Raise the sizes under "
                "`batch` in the detector's configuration."
            )
        # A few reviewed clips must not shorten the epoch of a large corpus.
        passes = {kind: sampler.steps_per_pass for kind, sampler in self.samplers.items()}
        others = [steps for kind, steps in passes.items() if kind != "reviewed"]
        self.steps_per_epoch = min(others or passes.values())
        self.untaught_clips = 0
        """How many clips, from the start of each batch, the teacher skips."""
        if mixer and "strong" in self.samplers and not self.config.teacher.mixed_clips:
            self.untaught_clips = self.samplers["strong"].own_size
        self.steps_between_embeddings = 1
        # Training on several devices needs a gradient for every weight at every step.
        if detector.embedding_network and ranks == 1:
            steps = self.config.training.steps(self.steps_per_epoch)
            self.steps_between_embeddings = max(steps // EMBEDDED_STEPS, 1)
        self.validation = Validation(validation, detector, device)
        detector.scaler.fit(
            clips.features(rows)
            for clips in self.clips.values()
            for rows in np.array_split(np.arange(len(clips)), len(clips) // 32 + 1)
        )
        self.conditions = Conditions(
            self.config.augmentation, detector.front_end, self.config.encoder.time_pooling
        )
        self.student = detector
        self.teacher = copy.deepcopy(detector).requires_grad_(False)

    @torch.no_grad()
    def keep_unheard_scores(self, classes: Sequence[str], device: torch.device) -> None:
        """Where nobody has judged one of these `classes`, make its present score the target.

        Call it before a trained detector is fine-tuned. Most verdicts are acceptances, so with
        only a mask, nothing would keep the scores around them from drifting upwards.
        """
        if not (clips := self.clips.get("reviewed")):
            return
        detector = self.student.to(device).eval()
        batches = np.array_split(np.arange(len(clips)), len(clips) // 16 + 1)
        scores = [
            detector(detector.scaler(clips.features(rows)), *clips.embeddings(rows)).frames.cpu()
            for rows in batches
        ]
        detector.train()
        present, unknown = np.split(self.targets["reviewed"].astype(np.float32), 2, axis=-1)
        is_kept = unknown * np.isin(detector.classes, classes)
        present += is_kept * torch.cat(scores).numpy()
        self.targets["reviewed"] = np.concatenate([present, unknown - is_kept], axis=-1)

    def forward(self, step: int, progress: float) -> dict[str, Tensor]:
        inputs, targets = self._batch(step)
        weight = self.config.teacher.consistency * ramp(progress, self.config.teacher.ramp)
        teacher = self._teachers_prediction(inputs)
        each = [
            mean_teacher_losses(own, teacher, targets, weight) for own in self.student.each(*inputs)
        ]
        losses = {name: torch.stack([own[name] for own in each]).mean() for name in each[0]}
        if {"strong", "weak"} <= losses.keys():
            losses["weak"] = self.config.weak_weight * losses["weak"]
        return losses

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        decay = min(1 - 1 / (step + 2), self.config.teacher.decay)
        torch._foreach_lerp_(self._averaged(self.teacher), self._averaged(self.student), 1 - decay)

    def validate(self) -> dict[str, float]:
        return self.validation.scores(self.result())

    def result(self) -> Detector:
        return self.teacher if self.config.keep == "teacher" else self.student

    def _averaged(self, detector: Detector) -> list[Tensor]:
        """The weights and, unless the teacher gathers its own, the batch statistics."""
        statistics = [values for name, values in detector.named_buffers() if ".running_" in name]
        return [*detector.parameters(), *(statistics if self.untaught_clips else [])]

    @torch.no_grad()
    def _teachers_prediction(self, inputs: list[Tensor]) -> Prediction | None:
        """For the clips that the consistency loss covers, which are the last of the batch."""
        if not self.untaught_clips:
            # The teacher keeps its dropout and its own batch statistics, as in the baselines.
            return self.teacher(*inputs)
        # The other clips may be too few for batch statistics, so it averages the student's.
        others = [each[self.untaught_clips :] for each in inputs]
        return self.teacher.eval()(*others) if len(others[0]) else None

    def _batch(self, step: int) -> tuple[list[Tensor], dict[str, Tensor]]:
        """The augmented inputs (each kind of clip in turn), and each kind's targets."""
        config = self.config.augmentation
        random = np.random.default_rng([self.seed, step, distributed.rank()])
        batches, targets = [], {}
        for kind in self.samplers:
            features, labels, embeddings = self._clips(kind, step)
            aligned = [to_device(labels, features.device).float(), *embeddings]
            if kind != "unlabelled":
                features, aligned = augmentation.blend(features, aligned, config, random)
            if kind in ("strong", "reviewed") and config.time_shift:
                # Embeddings may have longer steps than the targets, and move only by whole ones.
                steps, pooling = aligned[-1].size(-2), self.config.encoder.time_pooling
                frames = round(random.integers(steps) * labels.shape[1] / steps)
                features, aligned = augmentation.shift(features, aligned, frames, pooling)
            self.conditions.apply(features, aligned, random)
            targets[kind], *embeddings = aligned
            batches.append([features, *embeddings])
        features, *embeddings = map(torch.cat, zip(*batches, strict=True))
        if config.filter_db:
            features = augmentation.equalise(features, config.filter_db, random)
        scaled = self.student.scaler(features)
        if config.level_db:
            scaled = augmentation.vary_level(scaled, config.level_db)
        if config.frequency_mask:
            scaled = augmentation.mask_bands(scaled, config.frequency_mask)
        return [scaled, *embeddings], targets

    def _clips(self, kind: str, step: int) -> tuple[Tensor, np.ndarray, list[Tensor]]:
        """Features, targets, and embeddings if there are any."""
        rows, batches = self.samplers[kind].batch(step), []
        embeds = step % self.steps_between_embeddings == 0
        if kind == "strong" and self.mixer:
            mixed = math.ceil(self.mixer.share * len(rows))
            rows, batches = rows[mixed:], [self._mixed_clips(self.mixer, step, mixed, embeds)]
        if len(rows):
            clips = self.clips[kind]
            stored = clips.embeddings(rows) if embeds else []
            batches.append((clips.features(rows), self.targets[kind][rows], stored))
        if len(batches) == 1:
            return batches[0]
        features, targets, embeddings = zip(*batches, strict=True)
        joined = [torch.cat(each) for each in zip(*embeddings, strict=True)]
        return torch.cat(features), np.concatenate(targets), joined

    def _mixed_clips(
        self, mixer: Mixer, step: int, clips: int, embeds: bool
    ) -> tuple[Tensor, np.ndarray, list[Tensor]]:
        drawn = mixer.draw(step, clips)
        signals = self.to_signals(mixer.mix(drawn))
        targets = event_targets([each.events for each in drawn], mixer.samples, self.student)
        embeddings = self.to_embeddings(signals) if embeds else []
        return self.student.front_end(signals), targets, embeddings


def mean_teacher_losses(
    student: Prediction, teacher: Prediction | None, targets: dict[str, Tensor], consistency: float
) -> dict[str, Tensor]:
    """Equation 7 of Zhu et al. The batch holds the clips of each kind in the order of `targets`.

    The `teacher` may have scored only the last clips. Each counts as it would in the whole batch.
    """
    losses, start = {}, 0
    for kind, wanted in targets.items():
        if kind == "reviewed":
            present, unknown = wanted.chunk(2, dim=-1)
            # Where clips were overlaid, a class is present if it is in either of them.
            known = (1 - unknown).maximum(present)
            frames = student.frames[start : start + len(wanted)]
            # After mixup, `present` is a share of the whole, and not of the part that is known.
            losses[kind] = _cross_entropy(frames, present / known.clamp_min(1e-6), known)
        elif kind != "unlabelled":
            predicted = student.frames if kind == "strong" else student.clips
            losses[kind] = _cross_entropy(predicted[start : start + len(wanted)], wanted)
        start += len(wanted)
    if teacher is not None:
        taught = len(teacher.clips)
        frames, clips = map(F.mse_loss, (each[-taught:] for each in student), teacher)
        losses["consistency"] = consistency * taught / len(student.clips) * (frames + clips)
    return losses


def _cross_entropy(probabilities: Tensor, targets: Tensor, weights: Tensor | float = 1) -> Tensor:
    # PyTorch's binary_cross_entropy aborts at a NaN, before the training loop can explain it.
    present, absent = (probabilities + 1e-12).log(), (1 + 1e-6 - probabilities).log()
    return -(weights * torch.lerp(absent, present, targets)).mean()
