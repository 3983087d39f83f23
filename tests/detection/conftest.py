import pytest
import torch

from sedsep.config import load_config
from sedsep.detection.config import DetectorConfig
from sedsep.fusion.rules import build_detector


@pytest.fixture
def build(repository):
    def build(name, overrides="", **integration):
        torch.manual_seed(0)
        path = repository / "egs/desed/conf/detector" / f"{name}.yaml"
        config = load_config(DetectorConfig, path, overrides)
        return build_detector(config, list("abcdefghij"), 16000, **integration)

    return build
