"""Search by example: ranking sounds by the cosine similarity of their YAMNet embeddings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from sedsep.audio.files import fit_length, read_audio
from sedsep.audio.recording import AudioFile, Waveform
from sedsep.errors import UserError
from sedsep.features.yamnet import SAMPLE_RATE
from sedsep.inference.audioset import AudioSetPipeline
from sedsep.inference.detecting import Scored, embed_recording, in_groups, score_recordings
from sedsep.inference.inputs import Inputs
from sedsep.scoring.boxes import Boxes
from sedsep.scoring.postprocessing import PostProcessing

LONGEST_EXAMPLE_SECONDS = 60
# Every box is a candidate, whatever its likeness. The ranking decides which are shown.
EVERY_BOX = PostProcessing(
    thresholds=(0.0,), median_frames=(1,), boxes=Boxes(reach=12, merge_ratio=2)
)


def read_example(path: Path, span: Sequence[float] | None = None) -> np.ndarray:
    """A file, or its `span` from an onset to an offset in seconds, at YAMNet's sample rate."""
    file = AudioFile.open(path)
    seconds = file.samples / file.sample_rate
    onset, offset = span or (0, seconds)
    if not 0 <= onset < min(offset, seconds):
        raise UserError(
            f"{path}: lasts {seconds:g} s, so has nothing from {onset:g} to {offset:g} s. "
            "Give --between the example's onset and then its offset."
        )
    if (duration := min(offset, seconds) - onset) > LONGEST_EXAMPLE_SECONDS:
        raise UserError(
            f"{path}: an example of {duration:.0f} s is over the limit of "
            f"{LONGEST_EXAMPLE_SECONDS}. Point to the sound with --between ONSET OFFSET."
        )
    waveform = read_audio(path, SAMPLE_RATE, onset, duration)
    if not waveform.any():
        raise UserError(f"{path}: the example is silent. Give one in which the sound is heard.")
    return waveform


class ExamplePipeline(AudioSetPipeline):
    """Has one class, `label`, whose score is the likeness to the mean of the `examples`."""

    def __init__(
        self, path: Path, examples: Sequence[np.ndarray], label: str, device: torch.device
    ) -> None:
        super().__init__(path)
        self.description = self.description.model_copy(update={"classes": (label,)})
        self.class_indices, self.postprocessing = [0], EVERY_BOX
        self.to(device)
        embeddings = F.normalize(torch.stack([self._embed(each) for each in examples]), dim=1)
        self.prototype = F.normalize(embeddings.mean(0), dim=0).to(device)

    def patch_scores(self, embeddings: Tensor) -> Tensor:
        return F.normalize(embeddings, dim=2) @ self.prototype.unsqueeze(1)

    def search(self, inputs: Inputs, top: int) -> pd.DataFrame:
        """The `top` likest events, likest first. `confidence` is an event's mean likeness."""
        groups = in_groups(self, self._scored(inputs))
        tables = [self.postprocessing.detect(each).nlargest(top, "confidence") for each in groups]
        return pd.concat(tables, ignore_index=True).nlargest(top, "confidence")

    def _embed(self, example: np.ndarray) -> Tensor:
        """Frames are weighted by their amplitude, so that silence around the sound is ignored."""
        frames = embed_recording(self, Waveform(example, SAMPLE_RATE))
        samples = fit_length(example, len(frames) * self.frame_samples).reshape(len(frames), -1)
        return torch.from_numpy(samples.std(1) @ frames)

    def _scored(self, inputs: Inputs) -> Iterator[tuple[str, Scored]]:
        files = dict(inputs.files)
        for name, scored in zip(files, score_recordings(self, list(files.values())), strict=True):
            if isinstance(scored, Exception):
                inputs.fail(name, scored)
            else:
                yield name, scored
