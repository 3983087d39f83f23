"""Finding the sound in a soundbank's file, so that its label leaves out the silence around it."""

import logging

import numpy as np
import pandas as pd

from sedsep.audio.files import audio_info, read_audio
from sedsep.errors import UserError
from sedsep.progress import progress

logger = logging.getLogger(__name__)

FRAME_SECONDS = 0.02
MIN_FRAMES = 5
MAX_FILE_SECONDS = 300
FLOOR_PERCENTILE = 10
MAX_RANGE_DB = 80
"""Digital silence counts as this far below the loudest frame."""
MIN_MARGIN_DB = 6
"""Sound is at least this far above the floor, and at least a third of the way to the peak."""
TRIM_RULES = ((35, 0.5, 0.0), (29, 1.5, 0.0), (19, 0.0, 0.8))
"""A file is trimmed if its quiet ends are this many dB below the peak, last this many seconds, and
take this share of it, by any of the rules. The quiet start or decay of a sound meets none."""


def trim_silence(sounds: pd.DataFrame) -> pd.DataFrame:
    """Shorten the `duration` of the foreground sounds that lie in silence, and add their `start`.

    A soundbank with no such file is returned as it is, since its digest names users' experiments.
    """
    targets = sounds["path"][sounds["role"] == "foreground"]
    found = {path: _span_in_file(path) for path in progress(targets, "Looking for silence")}
    if not (spans := {path: span for path, span in found.items() if span}):
        return sounds
    path, (start, duration) = next(iter(spans.items()))
    message = "Trimmed the silence around %d of %d sounds. For example, %s is used at %g to %g s."
    logger.info(message, len(spans), len(targets), path, start, round(start + duration, 3))
    rows = [
        spans.get(path, (0.0, whole))
        for path, whole in zip(sounds["path"], sounds["duration"], strict=True)
    ]
    return sounds.assign(start=[row[0] for row in rows], duration=[row[1] for row in rows])


def _span_in_file(path: str) -> tuple[float, float] | None:
    """The start and the duration of the sound, in seconds, or None if it fills the file."""
    info = audio_info(path)
    if info.duration > MAX_FILE_SECONDS:
        return None
    try:
        waveform = read_audio(path, info.sample_rate)
    except UserError:
        return None  # `check` and the mixer report it. Its place in the table must not change.
    first, stop = 0, len(waveform)
    # Twice, for a sound in a noise floor that was then padded with zeros.
    for _ in range(2):
        if span := find_sound(waveform[first:stop], info.sample_rate):
            first, stop = first + span[0], first + span[1]
        else:
            break
    if stop - first == len(waveform):
        return None
    return first / info.sample_rate, (stop - first) / info.sample_rate


def find_sound(waveform: np.ndarray, sample_rate: int) -> tuple[int, int] | None:
    """The first sample of the sound and the one after its last, or None if there is no silence."""
    frame = max(4, round(FRAME_SECONDS * sample_rate))
    if (frames := len(waveform) // frame) < MIN_FRAMES:
        return None
    # A constant offset is not sound. The median finds it, where the mean would follow the sound.
    waveform = waveform - np.median(waveform[:: frame // 4])
    rows = waveform[: frames * frame].reshape(frames, frame)
    power = np.einsum("fs,fs->f", rows, rows)
    if not power.any():
        return None
    below_peak = -10 * np.log10(np.maximum(power / power.max(), 10 ** (-MAX_RANGE_DB / 10)))
    floor = np.percentile(below_peak, 100 - FLOOR_PERCENTILE)
    if (top_db := floor - max(MIN_MARGIN_DB, floor / 3)) <= 0:
        return None
    loud = np.flatnonzero(below_peak < top_db)
    ends = np.concatenate([below_peak[: loud[0]], below_peak[loud[-1] + 1 :]])
    if not len(ends) or not any(
        np.median(ends) >= depth and len(ends) >= max(seconds / FRAME_SECONDS, share * frames)
        for depth, seconds, share in TRIM_RULES
    ):
        return None
    import librosa  # It takes over a second to import, and a tight soundbank does without it.

    _, (first, stop) = librosa.effects.trim(
        waveform / np.abs(waveform).max(), top_db=top_db, frame_length=frame, hop_length=frame // 4
    )
    return int(first), int(stop)
