import pytest
import torch

from sedsep.config import load_config
from sedsep.detection.config import DetectorConfig
from sedsep.inference import activations
from sedsep.inference.pipeline import Description
from sedsep.jobs import memory
from sedsep.separation.config import SeparatorConfig


@pytest.fixture
def describe(repository):
    def describe(overrides="", **names):
        kinds = {"detector": DetectorConfig, "separator": SeparatorConfig}
        conf = repository / "egs/desed_fuss/conf"
        configs = {
            part: load_config(kinds[part], conf / part / f"{name}.yaml", overrides)
            for part, name in names.items()
        }
        return Description(corpus="", classes=["a"], sample_rate=16000, clip_seconds=10, **configs)

    return describe


def test_saved_activations_are_counted_once_and_weights_not_at_all():
    network = torch.nn.Sequential(
        torch.nn.Linear(100, 300), torch.nn.ReLU(), torch.nn.Linear(300, 1)
    )
    # The first layer saves its input. ReLU saves its output, which the last layer saves too.
    assert activations.clip_gb(network, 100) * 2**30 == (100 + 300) * 4


@pytest.mark.parametrize(
    ("network", "peak_gb"),
    [({"detector": "dcase2021"}, 3.7), ({"separator": "paper"}, 2.1)],  # as in docs/speed.md
)
def test_the_papers_networks_get_twice_their_peak_in_bfloat16(describe, network, peak_gb):
    assert (
        2 * peak_gb
        < memory.training_memory(activations.batch_gb(describe(**network)), 0, 1, 1)
        < 15
    )


def test_memory_grows_with_the_batch_and_with_the_processes_of_a_node(describe):
    quick, large = describe(detector="quick"), describe("batch.strong=400", detector="quick")

    def needs(description, gpus=0, processes=1, nodes=1):
        return memory.training_memory(activations.batch_gb(description), gpus, processes, nodes)

    assert needs(quick) <= 4 < needs(large, nodes=2) < needs(large)
    assert needs(quick, processes=4) >= 3 * needs(quick)
    assert needs(large, gpus=4) == 4 * needs(quick, gpus=1)
    fused = describe(detector="quick", separator="quick")
    assert activations.batch_gb(fused) == pytest.approx(5 * activations.batch_gb(quick))
