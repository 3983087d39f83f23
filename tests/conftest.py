import os
from pathlib import Path

import pytest
from hypothesis import settings

from sedsep.jobs.resources import visible_gpus

from .loopback import free_space, server  # noqa: F401
from .slurm_cluster import slurm  # noqa: F401

# Tests run side by side, and some compare weights bit for bit with those of another process.
os.environ["OMP_NUM_THREADS"] = "1"
# For the same reason they compute on the CPU. Only tests/gpu names a GPU, for a process of its own.
# The machine's GPUs are noted in the environment, since xdist's workers start with them hidden.
os.environ.setdefault("MACHINE_GPUS", " ".join(visible_gpus()))
os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("TESTED_GPU", "")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_downloaded_models(tmp_path_factory):
    """No test, nor a command that it starts, finds the user's models or downloads one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEDSEP_MODELS", str(tmp_path_factory.mktemp("no models")))
        patch.setenv("SEDSEP_OFFLINE", "1")
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a trained recipe run in one worker, and the slowest of them start first."""
    slowest = ["mini", "finished", "released"]

    def rank(item):
        is_recipe = item.path.parent.name == "egs"
        return next(
            (i for i, name in enumerate(slowest) if is_recipe and name in item.fixturenames),
            len(slowest),
        )

    items.sort(key=rank)
    for item in items:
        if rank(item) < len(slowest):
            item.add_marker(pytest.mark.xdist_group(slowest[rank(item)]))


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared_data(repository):
    """Public data that lies beside the checkout, and is no part of it."""
    folder = repository.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return folder


@pytest.fixture
def yamnet_path(shared_data, monkeypatch):
    """Google's file, as if it had been placed in the folder of models by hand."""
    monkeypatch.setenv("SEDSEP_MODELS", str(shared_data / "yamnet"))
    return shared_data / "yamnet/yamnet_audio_classifier_with_metadata.tflite"


@pytest.fixture(scope="session")
def random_ast(tmp_path_factory):
    """A folder laid out as AudioSet's AST is, with its classifier, but small and untrained."""
    import torch

    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("small ast")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = transformers.ASTConfig(**sizes, num_hidden_layers=1)
    transformers.ASTForAudioClassification(config).save_pretrained(folder)
    transformers.ASTFeatureExtractor().save_pretrained(folder)
    return folder
