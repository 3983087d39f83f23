"""Scoring separation from folders: a subfolder for each mixture, with a file for each source."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from sedsep.audio.files import audio_info, find_audio, fit_length, read_audio
from sedsep.errors import UserError, listed
from sedsep.labels.cells import is_audio_name
from sedsep.progress import progress
from sedsep.scoring.separation import MixtureScore, SeparationResult, score_mixture

# An inverse STFT or a codec may change a signal's length by a frame or so.
LENGTH_TOLERANCE_SECONDS = 0.1

_CORPUS_SUFFIX = re.compile(r"_(sources|events)$")
_MIXTURE_STEMS = {"mix", "mixture"}


def score_folders(references: Path, estimates: Path) -> SeparationResult:
    """The mixture is taken to be the sum of its references."""
    true, estimated = _find_mixtures(references), _find_mixtures(estimates)
    pairs = {}
    for name in true:
        spellings = [name, _CORPUS_SUFFIX.sub("", name)]
        pairs[name] = next((other for other in spellings if other in estimated), None)
    if missing := [name for name, other in pairs.items() if other is None]:
        raise UserError(f"{estimates}: has no folder of estimates for {listed(missing)}.")
    if unknown := sorted(set(estimated) - set(pairs.values())):
        raise UserError(f"{references}: has no folder of references for {listed(unknown)}.")
    result = SeparationResult(
        _score(true[name], estimated[str(pairs[name])]) for name in progress(true, "Scoring")
    )
    if not result.metrics:
        raise UserError(f"{references}: every reference is silent, so nothing can be scored.")
    return result


def _find_mixtures(folder: Path) -> dict[str, list[Path]]:
    """The source files in each innermost folder. Audio further up is taken to be mixtures."""
    if not folder.is_dir():
        raise UserError(f"{folder}: not a folder.")
    groups = defaultdict(list)
    for path in find_audio(folder):
        if path.stem.lower() not in _MIXTURE_STEMS:
            groups[path.parent.relative_to(folder)].append(path)
    outer = {parent for group in groups for parent in group.parents}
    mixtures = {}
    for group, paths in groups.items():
        if group not in outer:
            name = (group.with_suffix("") if is_audio_name(group.name) else group).as_posix()
            # `a.wav/` stands for `a/`, unless both are there.
            mixtures[group.as_posix() if name in mixtures else name] = paths
    if not mixtures:
        raise UserError(f"{folder}: holds no audio. Expected files such as <mixture>/source1.wav.")
    return mixtures


def _score(references: list[Path], estimates: list[Path]) -> MixtureScore:
    longest = max(map(audio_info, references), key=lambda info: info.duration)
    for path in estimates:
        seconds = audio_info(path).duration
        if abs(seconds - longest.duration) > LENGTH_TOLERANCE_SECONDS:
            raise UserError(
                f"{path}: lasts {seconds:.2f} s, but the references in {references[0].parent}"
                f" last {longest.duration:.2f} s. Separate the whole mixture."
            )

    def read(paths: list[Path]) -> np.ndarray:
        rate, samples = longest.sample_rate, longest.samples
        return np.stack([fit_length(read_audio(path, rate), samples) for path in paths])

    return score_mixture(read(references), read(estimates))
