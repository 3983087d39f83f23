from pathlib import Path

import torch

import sedsep
from sedsep.detection.config import DetectorConfig
from sedsep.detection.detector import Detector
from sedsep.inference.pipeline import Description
from sedsep.recipe.cache import TrainedModel
from sedsep.recipe.variants import read_network_config
from sedsep.training.transfer import copy_weights


def test_fine_tuning_begins_with_the_scores_of_the_starting_model(repository):
    torch.manual_seed(0)
    old = sedsep.build_detector("quick", ["a"], 8000, "compress_above_db=10 head.hidden=4").eval()
    sizes = {"corpus": "x", "classes": ("a",), "sample_rate": 8000, "clip_seconds": 1}
    start = TrainedModel(Path("old"), "old", Description(**sizes, detector=old.config))
    preset = repository / "egs/TEMPLATE/conf/detector/quick.yaml"
    new = Detector(read_network_config(DetectorConfig, preset, "", start), ["a"], 8000).eval()
    copy_weights(old, new, ["a"], ["a"])
    loud_at_the_end = torch.randn(1, 8000) * torch.logspace(-4, 0, 8000)
    assert torch.equal(new.predict(loud_at_the_end).frames, old.predict(loud_at_the_end).frames)
