import hashlib

import numpy as np
import pytest
import soundfile
import torch

from sedsep.errors import UserError
from sedsep.features import yamnet_file

BODY = b"the weights " * 1000


@pytest.fixture
def sounds(shared_data):
    """One patch each of real sounds of all classes."""
    files = sorted((shared_data / "household/soundbank/train/foreground").glob("*/*_0.ogg"))[::9]
    waveforms = [np.resize(soundfile.read(file, dtype="float32")[0], 15_600) for file in files]
    return torch.tensor(np.stack(waveforms))


@pytest.mark.filterwarnings("ignore:.*preserve_all_tensors")
@pytest.mark.parametrize("precision", ["", "float32"])
def test_outputs_are_the_originals(yamnet_path, sounds, precision, monkeypatch):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    original = litert.Interpreter(str(yamnet_path), experimental_preserve_all_tensors=True)
    original.allocate_tensors()

    def run(waveform):
        """The log-mels, the eleventh block's output, and the scores."""
        original.set_tensor(0, waveform)
        original.invoke()
        scale, zero = original.get_tensor_details()[101]["quantization"]
        block = (original.get_tensor(101)[0].astype(float) - zero) * scale
        return original.get_tensor(25), block, original.get_tensor(120)[0]

    log_mels, blocks, scores = map(np.stack, zip(*map(run, sounds.numpy()), strict=True))
    monkeypatch.setenv("SEDSEP_PRECISION", precision)
    network = yamnet_file.read_network(yamnet_path)
    ours = network.log_mel(sounds)
    np.testing.assert_allclose(ours, log_mels, atol=0.02)
    (block,) = network.feature_maps(ours, (11,))
    assert np.corrcoef(block.ravel(), blocks.ravel())[0, 1] > 0.999
    found = network.logits(network.embeddings(ours)).sigmoid().numpy()
    # The original rounds every layer to bytes, and its logits to steps of 0.35.
    likely = scores > 0.1
    assert likely.sum() > 50
    assert np.abs(found - scores)[likely].mean() < 0.03
    assert np.abs(found - scores)[~likely].mean() < 0.0005


@pytest.fixture
def publisher(server, tmp_path, monkeypatch):
    """A server on loopback that has a stand-in for the file, and an empty folder of models."""
    server.files["yamnet"] = BODY
    monkeypatch.setattr(yamnet_file, "URL", f"{server.url}/yamnet")
    monkeypatch.setattr(yamnet_file, "CHECKSUM", f"sha256:{hashlib.sha256(BODY).hexdigest()}")
    monkeypatch.setattr(yamnet_file, "RETRY_SECONDS", (0,))
    monkeypatch.setenv("SEDSEP_MODELS", str(tmp_path / "my models"))
    monkeypatch.delenv("SEDSEP_OFFLINE")
    return server


def test_the_file_is_downloaded_once(publisher, tmp_path):
    path = yamnet_file.obtain()
    assert path == yamnet_file.obtain() == tmp_path / "my models" / yamnet_file.FILENAME
    assert path.read_bytes() == BODY
    assert len(publisher.requests) == 1


def test_a_download_with_another_checksum_is_not_kept(publisher):
    publisher.files["yamnet"] = BODY + b"!"
    with pytest.raises(UserError, match=r"its sha256 is .* save it as"):
        yamnet_file.obtain()
    assert not any(path.stat().st_size for path in yamnet_file.models_folder().iterdir())
    publisher.files["yamnet"] = BODY
    assert yamnet_file.obtain().read_bytes() == BODY


def test_a_failed_download_says_where_to_put_the_file(publisher):
    publisher.faults = [503, 503]
    with pytest.raises(UserError, match=f"503.*save it as .*my models/{yamnet_file.FILENAME}"):
        yamnet_file.obtain()


def test_offline_only_a_file_placed_by_hand_is_used(publisher, monkeypatch):
    monkeypatch.setenv("SEDSEP_OFFLINE", "1")
    with pytest.raises(UserError, match="SEDSEP_OFFLINE is set"):
        yamnet_file.obtain()
    yamnet_file.models_folder().mkdir()
    (path := yamnet_file.models_folder() / yamnet_file.FILENAME).write_bytes(BODY[:-1])
    with pytest.raises(UserError, match=r"truncated.*Remove it"):
        yamnet_file.obtain()
    assert path.read_bytes() == BODY[:-1]
    path.write_bytes(BODY)
    assert yamnet_file.obtain() == path
    assert not publisher.requests
