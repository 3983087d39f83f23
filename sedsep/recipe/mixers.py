"""An experiment's dynamic mixers, which detectors and class-aware separators both learn from."""

import torch

from sedsep.recipe.experiment import Experiment
from sedsep.soundscapes.soundbank import read_soundbank
from sedsep.training.dynamic_mixing import DynamicMixer
from sedsep.training.excerpts import LabelledAudio
from sedsep.training.remixing import Remixer


def soundbank_mixer(experiment: Experiment, device: torch.device) -> DynamicMixer | None:
    """None if `fresh` is off, or the corpus has no soundbank."""
    config, description = experiment.config.fresh, experiment.description
    if not (config and experiment.soundbank):
        return None
    sounds, share = read_soundbank(experiment.soundbank), experiment.soundbank_share
    rate, seconds = description.sample_rate, description.clip_seconds
    return DynamicMixer(sounds, config, rate, seconds, experiment.seed, device, share)


def recordings_mixer(experiment: Experiment, window: int, device: torch.device) -> Remixer | None:
    """None if `remix` is off, or no clips have timed labels. `window` is the network's STFT's."""
    config, description = experiment.config.remix, experiment.description
    strong = [each.data for each in experiment.train if each.kind == "strong"]
    if not (config and strong):
        return None
    tables = [(each.clips, each.events) for each in strong]
    audio = LabelledAudio(tables, description.sample_rate, description.channel)
    return Remixer(audio, config, window, description.clip_seconds, experiment.seed, device)
