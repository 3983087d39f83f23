import numpy as np
import pytest
import torch

from sedsep.config import load_config
from sedsep.errors import UserError
from sedsep.scoring.separation import si_snr
from sedsep.separation.class_examples import MixedExamples
from sedsep.separation.class_separator import ClassSeparator
from sedsep.separation.class_training import mask_losses
from sedsep.separation.config import SeparatorConfig
from sedsep.separation.evaluation import ClassScores, score_by_name
from sedsep.soundscapes.scene import Event
from sedsep.training.remixing import Remix

RATE = 8000


@pytest.fixture
def preset(repository):
    return repository / "egs/TEMPLATE/conf/separator/named.yaml"


@pytest.fixture
def separator(preset):
    keys = "stft.window=200 stft.hop=100 network.channels=[2,2,2] network.hidden=2"
    return ClassSeparator(load_config(SeparatorConfig, preset, keys), ["a", "b"]).eval()


def test_the_si_snr_loss_is_that_of_the_masked_waveform(separator):
    torch.manual_seed(0)
    stems = torch.randn(3, 40000) * torch.tensor([[1.0], [0.0], [2.0]])
    stems[0, 20000:] = 0
    powers = separator.band_powers(separator.stft(stems))[None]
    logits = torch.zeros_like(powers)
    logits[0, 0, :200] = np.log(4)  # Its mask is 2/3 in the first half, and then 1/3.
    estimate = stems.sum(0) * torch.where(torch.arange(40000) < 20000, 2, 1)
    assert -mask_losses(logits, powers)[1].item() == pytest.approx(
        si_snr(stems[0], estimate), abs=0.3
    )


def test_the_true_shares_minimise_the_cross_entropy():
    # Slots are weighted by their size, so these have the same values in other places.
    values = torch.rand(2, 1, 3, 5) + 0.1
    powers = torch.cat([values.roll(shift, 2) for shift in range(3)], dim=1)
    logits = powers.log().requires_grad_()
    mask_losses(logits, powers)[0].backward()
    assert logits.grad.abs().max() < 1e-6


def test_each_sound_goes_to_the_slot_of_its_class(separator, monkeypatch):
    monkeypatch.setattr("sedsep.separation.class_examples.EQUALISER_DB", 0)
    torch.manual_seed(0)
    recording, sound = torch.randn(RATE), torch.randn(RATE // 4)
    in_recording = [Event(0.5, 1.0, "a")]
    remix = Remix(
        [*in_recording, Event(0.25, 0.5, "b")],
        [(0, recording, 1.0), (RATE // 4, sound, 3.0), (0, sound, 2.0)],
        [in_recording, "b", []],
    )

    class Mixer:
        sample_rate, samples, device = RATE, RATE, torch.device("cpu")

        def draw(self, step, clips):
            return [remix]

    powers, activity = MixedExamples(separator, Mixer()).draw(0, 1, np.random.default_rng(0))
    by_quarter = powers[0, :, :80].sum(2).unflatten(1, (4, 20))[..., 2:].mean(2)
    unit = separator.band_powers(separator.stft(recording[None]))[0, 2:78].sum(1).mean()
    expected = [[0, 0, 1, 1], [0, 9, 0, 0], [1 + 4, 1, 0, 0]]
    np.testing.assert_allclose(by_quarter / unit, expected, rtol=0.15)
    assert activity[0].T.round().nonzero().tolist() == [
        *([0, step] for step in range(20, 40)),
        *([1, step] for step in range(10, 20)),
    ]


def test_activity_is_interpolated_to_the_detectors_frames(separator, monkeypatch):
    # Each step's probability is the time of its centre, in seconds.
    centres = ((torch.arange(41) + 0.5) * 200 / RATE).clamp(max=0.999)
    monkeypatch.setattr(separator, "estimate", lambda *_: (None, centres.logit()[None, :, None]))
    activity = separator.activity(torch.zeros(1, RATE), 12, 640)
    np.testing.assert_allclose(activity[0, :, 0], (np.arange(12) + 0.5) * 0.08, atol=1e-5)


def test_scores_by_name():
    dog, noise, silence = np.array([[1.0, 0], [0, 1], [0, 0]])
    estimates = np.stack([dog + 0.1 * noise, 0.01 * (dog + noise)])
    scores = score_by_name(np.stack([dog, silence]), estimates, dog + noise)
    metrics = ClassScores(scores[None]).metrics
    assert metrics == pytest.approx({"named_si_snri": 20, "absent_level": -40}, abs=0.01)


@pytest.mark.parametrize("keys", ["compression=0.3", "batch.seconds=2", "network.type=tdcn"])
def test_keys_that_the_network_would_ignore_are_refused(preset, keys):
    with pytest.raises(UserError, match="takes no"):
        load_config(SeparatorConfig, preset, keys)
