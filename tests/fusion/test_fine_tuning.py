import torch

from sedsep.config import load_config
from sedsep.detection.config import DetectorConfig
from sedsep.detection.detector import Detector
from sedsep.fusion.integrations.finetuned import SourceListener


def test_the_mixture_answers_and_so_does_the_surest_source(repository):
    config = load_config(DetectorConfig, repository / "egs/TEMPLATE/conf/detector/quick.yaml")
    torch.manual_seed(0)
    plain, listener = (kind(config, "abc", 16000).eval() for kind in (Detector, SourceListener))
    listener.load_state_dict(plain.state_dict())
    scaled = torch.randn(2, 4, 20, 64)
    mixture, *sources = (plain(signal) for signal in scaled.split(1, dim=1))
    surest = [torch.stack(parts).max(0).values for parts in zip(*sources, strict=True)]
    torch.testing.assert_close(list(map(list, listener.each(scaled))), [list(mixture), surest])
    # The teacher and validation take the mean of the two.
    torch.testing.assert_close(listener(scaled).frames, (mixture.frames + surest[0]) / 2)
