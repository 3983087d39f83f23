from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d

from sedsep.labels.frames import decode
from sedsep.scoring.frame_scores import FrameScores
from sedsep.scoring.reference import Reference


@pytest.fixture
def table():
    """Makes events from rows of filename, onset, offset and label."""
    return lambda *rows: pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])


@pytest.fixture
def system():
    """Makes a truth and a middling system's scores, for clips of different lengths.

    Times lie on a coarse grid, so that many criteria are met or missed by the last bit. Frames
    are long, so that false alarms an hour stay within the range of a PSD-ROC.
    """

    def make(seed, clips=12, frame_seconds=5.1, decimals=2):
        random = np.random.default_rng(seed)
        names, classes = [f"clip{n}.wav" for n in range(clips)], ["Dog", "Cat", "Speech"]
        presence = gaussian_filter1d(random.normal(size=(clips, 60, 3)), 2, axis=1) - 0.3
        presence[0] = presence[2, :, 1] = -0.1
        frames = random.integers(30, 61, clips)
        is_inside = np.arange(60)[:, None] < frames[:, None, None]
        truth = decode((presence > 0) & is_inside, names, classes, frame_seconds)
        truth["onset"] += random.choice([0, 0, 0.1, 0.2, 0.3], len(truth)) * min(frame_seconds, 1)
        logits = 6 * presence + random.normal(size=presence.shape)
        values = (1 / (1 + np.exp(-logits))).round(decimals)
        durations = dict(zip(names, (frames * frame_seconds).round(6), strict=True))
        scores = FrameScores(names, values, classes, frame_seconds, durations)
        reference = Reference(truth, durations)
        return SimpleNamespace(truth=truth, durations=durations, scores=scores, reference=reference)

    return make


@pytest.fixture
def official():
    from sedsep.scoring import official

    if not official.available():
        pytest.skip("needs the `reference` extra")
    return official
