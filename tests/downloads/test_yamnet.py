import hashlib

import pytest

from sedsep.downloads import yamnet
from sedsep.downloads.yamnet import obtain_yamnet
from sedsep.errors import UserError

BODY = b"the weights " * 1000


@pytest.fixture
def publisher(server, tmp_path, monkeypatch):
    """A server on loopback that has a stand-in for the file, and an empty folder of models."""
    server.files["yamnet"] = BODY
    monkeypatch.setattr(yamnet, "URL", f"{server.url}/yamnet")
    monkeypatch.setattr(yamnet, "CHECKSUM", f"sha256:{hashlib.sha256(BODY).hexdigest()}")
    monkeypatch.setattr(yamnet, "RETRY_SECONDS", (0,))
    monkeypatch.setenv("SEDSEP_MODELS", str(tmp_path / "my models"))
    monkeypatch.delenv("SEDSEP_OFFLINE")
    return server


def test_the_file_is_downloaded_once(publisher, tmp_path):
    path = obtain_yamnet()
    assert path == obtain_yamnet() == tmp_path / "my models" / yamnet.FILENAME
    assert path.read_bytes() == BODY
    assert len(publisher.requests) == 1


def test_a_download_with_another_checksum_is_not_kept(publisher):
    publisher.files["yamnet"] = BODY + b"!"
    with pytest.raises(UserError, match=r"its sha256 is .* save it as"):
        obtain_yamnet()
    assert not any(path.stat().st_size for path in yamnet.models_folder().iterdir())
    publisher.files["yamnet"] = BODY
    assert obtain_yamnet().read_bytes() == BODY


def test_a_failed_download_says_where_to_put_the_file(publisher):
    publisher.faults = [503, 503]
    with pytest.raises(UserError, match=f"503.*save it as .*my models/{yamnet.FILENAME}"):
        obtain_yamnet()


def test_offline_only_a_file_placed_by_hand_is_used(publisher, monkeypatch):
    monkeypatch.setenv("SEDSEP_OFFLINE", "1")
    with pytest.raises(UserError, match="SEDSEP_OFFLINE is set"):
        obtain_yamnet()
    yamnet.models_folder().mkdir()
    (path := yamnet.models_folder() / yamnet.FILENAME).write_bytes(BODY[:-1])
    with pytest.raises(UserError, match=r"truncated.*Remove it"):
        obtain_yamnet()
    assert path.read_bytes() == BODY[:-1]
    path.write_bytes(BODY)
    assert obtain_yamnet() == path
    assert not publisher.requests
