"""Whatever a condition does to a clip, the labels must still say what can be heard in it."""

import numpy as np
import pytest
import torch

from sedsep.detection.augmentation import AugmentationConfig
from sedsep.detection.conditions import Conditions
from sedsep.detection.scaling import frame_levels
from sedsep.features.logmel import LogMel, LogMelConfig

CLIPS, FRAMES, POOLING = 60, 20, 2
LOW, HIGH = 3, 30


def changed(band=LOW, weak=False, **shares):
    """Clips at 0 dB, in which `band` is at 40 dB while the only class is labelled."""
    features, targets = torch.zeros(CLIPS, 2, FRAMES * POOLING + 1, 32), torch.zeros(FRAMES, 1)
    features[:, :, 5 * POOLING : 12 * POOLING, band], targets[5:12] = 40, 1
    targets = torch.stack([targets.amax(0) if weak else targets] * CLIPS)
    front_end = LogMel(LogMelConfig(window=256, hop=128, mels=32), 16000)
    conditions = Conditions(AugmentationConfig(**shares), front_end, POOLING)
    conditions.apply(features, [targets], np.random.default_rng(0))
    return features[:, 0], targets[..., 0]


@pytest.mark.parametrize("condition", ["plain_noise", "loop", "low_pass", "loud_sounds"])
@pytest.mark.parametrize("band", [LOW, HIGH])
def test_a_frame_is_labelled_exactly_if_its_event_is_left(condition, band):
    features, targets = changed(band, **{condition: 1})
    assert torch.equal(features[:, :-1:POOLING, band] >= 40, targets == 1)


def test_plain_noise_comes_as_whole_clips_and_as_padding_and_is_sometimes_silence():
    features, targets = changed(plain_noise=1)
    is_silent, is_kept = (features == -200).all(2), (features[..., HIGH] == 0)
    assert is_silent.all(1).any()
    assert (~is_silent.any(1) & ~is_kept.any(1) & ~targets.any(1)).any()
    assert (is_kept[:, 0] & is_silent[:, -1]).any()
    # Beside fainter noise, a kept background would look like a burst of noise without a label.
    assert (is_kept | is_silent)[is_kept.any(1)].all()


def test_a_weakly_labelled_clip_is_replaced_whole_or_not_at_all():
    features, tags = changed(weak=True, plain_noise=0.5)
    assert torch.equal((features[..., LOW] == 40).sum(1), 7 * POOLING * tags.long())
    assert 0 < tags.sum() < CLIPS


@pytest.mark.parametrize("weak", [False, True])
def test_upper_bands_are_removed_unless_the_event_lies_in_them(weak):
    assert (changed(LOW, weak, low_pass=1)[0][:, 0, -1] < -5).float().mean() > 0.8
    assert (changed(HIGH, weak, low_pass=1)[0][:, 10, HIGH] > 10).all()


def test_a_click_is_short_loud_and_unlabelled():
    features, targets = changed(clicks=1)
    levels = frame_levels(features)[..., 0]
    assert (levels > 0).sum(1).max() <= 3
    assert levels.max() > 60
    assert (targets.sum(1) == 7).all()


def test_loud_sounds_leave_the_background_alone():
    features = torch.zeros(CLIPS, 1, 40, 8)
    features[:, :, 10:20] = 20
    front_end = LogMel(LogMelConfig(mels=8), 16000)
    conditions = Conditions(AugmentationConfig(loud_sounds=1), front_end, POOLING)
    conditions.apply(features, [torch.zeros(CLIPS, 1)], np.random.default_rng(0))
    assert features[:, :, 10:20].max() > 60
    assert not features[:, :, :10].any() and not features[:, :, 20:].any()
