"""The model `yamnet`: timed events in AudioSet's classes, with no training.

YAMNet scores patches of 0.96 s, every 0.48 s. To give events sharper edges than that, a patch's
scores go only to those of its frames that stand out from the background.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sedsep.features import yamnet, yamnet_file
from sedsep.inference.pipeline import Description, Pipeline
from sedsep.scoring.postprocessing import PostProcessing

PATCHES_PER_CLIP = 20
CLIP_SPECTRA = (PATCHES_PER_CLIP + 1) * yamnet.PATCH_HOP
SPECTRA_PER_FRAME = 8
PATCH_FRAMES = yamnet.PATCH_SPECTRA // SPECTRA_PER_FRAME
THRESHOLD, MEDIAN_FRAMES = 0.25, 3
LARGEST_GAIN = 100
"""YAMNet hears little in a quiet recording. With no limit, silence would turn into loud hiss."""
BACKGROUND_QUANTILE = 0.1
EDGE_SHARE, STEADY_DB, EDGE_WIDTH_DB = 0.25, 6.0, 3.0


class AudioSetPipeline(Pipeline):
    def __init__(self, path: Path) -> None:
        classes = yamnet_file.read_classes(path)
        description = Description(
            corpus="AudioSet",
            classes=classes,
            sample_rate=yamnet.SAMPLE_RATE,
            clip_seconds=CLIP_SPECTRA * yamnet.HOP / yamnet.SAMPLE_RATE,
            postprocessing=PostProcessing(
                thresholds=(THRESHOLD,) * len(classes),
                median_frames=(MEDIAN_FRAMES,) * len(classes),
            ),
        )
        super().__init__(description)
        self.tagger = yamnet_file.read_network(path)
        self.detects = True
        self.frame_samples = SPECTRA_PER_FRAME * yamnet.HOP
        # Clips overlap as patches do, so that no patch is computed twice.
        self.hop_frames = PATCHES_PER_CLIP * yamnet.PATCH_HOP // SPECTRA_PER_FRAME

    @torch.inference_mode()
    def frame_scores(self, clips: Tensor) -> np.ndarray:
        return self(clips).cpu().numpy()

    def forward(self, clips: Tensor) -> Tensor:
        """Only the reported classes are computed, since there are hundreds of others."""
        log_mels = self.log_mels(clips)
        scores = self.patch_scores(self.tagger.embeddings(yamnet.patches(log_mels)))
        by_frame = foreground(log_mels, clips).unsqueeze(3) * scores.unsqueeze(2)
        return yamnet.join_patches(by_frame)

    def patch_scores(self, embeddings: Tensor) -> Tensor:
        """`[clip, patch, width]` to `[clip, patch, class]`."""
        return self.tagger.logits(embeddings)[..., self.class_indices].sigmoid()

    @torch.inference_mode()
    def embeddings(self, clips: Tensor) -> np.ndarray:
        embeddings = self.tagger.embeddings(yamnet.patches(self.log_mels(clips)))
        by_frame = embeddings.unsqueeze(2).expand(-1, -1, PATCH_FRAMES, -1)
        return yamnet.join_patches(by_frame).cpu().numpy()

    def log_mels(self, clips: Tensor) -> Tensor:
        peaks = clips.abs().amax(1, keepdim=True).clamp_min(1 / LARGEST_GAIN)
        return self.tagger.log_mel(yamnet.centred(clips / peaks, CLIP_SPECTRA))


def foreground(log_mels: Tensor, clips: Tensor) -> Tensor:
    """How far each frame belongs to its patch's loudest sound: `[clip, patch, frame]`, 0 to 1.

    The sound's edges lie `EDGE_SHARE` of the way from the clip's background level up to the patch's
    peak. Frames within `STEADY_DB` of that peak always belong to it, so a steady sound stays whole.
    """
    # A median ignores the click where a clip or a recording cuts a sound off.
    powers = (2 * log_mels.unflatten(1, (-1, SPECTRA_PER_FRAME)).median(2).values).exp()
    # The zeros that fill up a short recording are not its background.
    sounding = clips.unflatten(1, (powers.size(1), -1)).abs().amax(2) > 0
    is_recorded = sounding.flip(1).cumsum(1).flip(1) > 0
    is_recorded[:, 0] = True

    def background(values: Tensor) -> Tensor:
        recorded = values.where(is_recorded.unsqueeze(2), torch.nan)
        return recorded.nanquantile(BACKGROUND_QUANTILE, dim=1, keepdim=True)

    # Relative to each band's background, a rumble cannot hide a high, faint sound.
    levels = 10 * (powers / background(powers)).mean(2, keepdim=True).log10()
    by_patch = levels[..., 0].unfold(1, PATCH_FRAMES, PATCH_FRAMES // 2)
    peaks = by_patch.amax(2, keepdim=True)
    edges = background(levels).lerp(peaks, EDGE_SHARE).minimum(peaks - STEADY_DB)
    return ((by_patch - edges) / EDGE_WIDTH_DB + 0.5).clamp(0, 1)
