import shutil

import numpy as np
import pytest
import torch

from sedsep.errors import UserError
from sedsep.features.pretrained import PretrainedEncoder

transformers = pytest.importorskip("transformers")

RATE = 16000


def burst(seconds, onset, rate=RATE):
    """Faint noise, with a second of tone in it."""
    times = np.arange(seconds * rate) / rate
    tone = np.sin(2 * np.pi * 1000 * times) * ((times > onset) & (times < onset + 1))
    return torch.tensor(tone + 1e-3 * np.random.default_rng(0).normal(size=len(times))).float()


def loudest_change(encoder, seconds, onset, rate):
    """The middle, in seconds, of the second whose embeddings the tone changes most."""
    clips = torch.stack([burst(seconds, onset, rate), burst(seconds, -1, rate)])
    clips[1, 0] = 1  # The same peak.
    with_tone, without = encoder(clips[:, None], rate, 10 * seconds)[:, 0]
    change = (with_tone - without).norm(dim=1).numpy()
    return np.convolve(change, np.ones(10), "same").argmax() / 10


@pytest.mark.parametrize(
    ("seconds", "onset", "rate"), [(10, 6, RATE), (3, 1, 8000), (25, 22, 44100)]
)
def test_asts_frames_keep_time(random_ast, seconds, onset, rate):
    encoder = PretrainedEncoder.fetch(random_ast)
    assert loudest_change(encoder, seconds, onset, rate) == pytest.approx(onset + 0.5, abs=0.15)


def test_a_waveform_model_keeps_time(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Wav2Vec2Config(**sizes, conv_dim=[8] * 7, feat_extract_norm="layer")
    transformers.Wav2Vec2Model(config).save_pretrained(tmp_path)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(tmp_path)
    encoder = PretrainedEncoder.fetch(tmp_path)
    assert loudest_change(encoder, 5, 3, RATE) == pytest.approx(3.5, abs=0.15)


def test_whisper_from_the_hub_gives_its_own_hidden_states(monkeypatch):
    monkeypatch.setattr("sedsep.training.devices.has_bfloat16", lambda device: False)
    name = "openai/whisper-tiny"
    try:
        model = transformers.WhisperModel.from_pretrained(name)
    except OSError:
        pytest.skip(f"needs {name} from the Hugging Face Hub")
    waveform = burst(4, 2)
    waveform /= waveform.abs().max()
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
    inputs = extractor(waveform.numpy(), sampling_rate=RATE, return_tensors="pt").input_features
    with torch.no_grad():
        expected = model.encoder(inputs).last_hidden_state[0, :200].view(50, 4, -1).mean(1)
    found = PretrainedEncoder.fetch(name)(0.01 * waveform[None, None], RATE, 50)
    torch.testing.assert_close(found[0, 0], expected, atol=2e-3, rtol=0)


def test_pickled_weights_and_other_models_are_refused(random_ast, tmp_path):
    model = transformers.ASTModel.from_pretrained(random_ast)
    model.config.save_pretrained(tmp_path)
    transformers.ASTFeatureExtractor().save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UserError, match="safetensors"):
        PretrainedEncoder.fetch(tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(UserError, match="it is a bert model"):
        PretrainedEncoder.fetch(tmp_path)


def test_weights_that_are_missing_or_damaged_are_named(random_ast, tmp_path):
    with pytest.raises(UserError, match="no such folder"):
        PretrainedEncoder.fetch(tmp_path / "ast")
    folder = shutil.copytree(random_ast, tmp_path / "ast")
    transformers.ASTConfig.from_pretrained(folder, num_hidden_layers=2).save_pretrained(folder)
    with pytest.raises(UserError, match="its weights lack"):
        PretrainedEncoder.fetch(folder)
    (folder / "model.safetensors").write_text("version 1\noid sha256:0\nsize 346404948\n")
    with pytest.raises(UserError, match="Git LFS pointer"):
        PretrainedEncoder.fetch(folder)


@pytest.mark.parametrize("samples", [5000, 170_000])
def test_asts_front_end_is_its_feature_extractor(random_ast, samples):
    encoder = PretrainedEncoder.fetch(random_ast)
    waveforms = 0.1 + 0.2 * torch.randn(2, samples, generator=torch.Generator().manual_seed(0))
    theirs = encoder.extractor(list(waveforms.numpy()), sampling_rate=RATE, return_tensors="pt")
    torch.testing.assert_close(encoder.front_end(waveforms), theirs.input_values, atol=2e-3, rtol=0)
