"""Measuring the tensors that a training step saves for its backward pass."""

import torch
from torch import Tensor, nn

from sedsep.detection.detector import Detector
from sedsep.inference.pipeline import Description
from sedsep.separation.separator import Separator


def batch_gb(description: Description) -> float:
    """The size of a batch's saved tensors, from a forward pass over two clips."""
    classes, rate, samples = description.classes, description.sample_rate, description.clip_samples
    with torch.random.fork_rng(devices=[]):
        separator = description.separator and Separator(description.separator, classes)
        if config := description.detector:
            # With a separator, the detector may encode the mixture and each source.
            signals = 1 + len(separator.slots.kept) if separator else 1
            clips = config.batch.strong + config.batch.weak + config.batch.unlabelled
            return signals * clips * clip_gb(Detector(config, classes, rate), samples)
        assert separator
        batch = separator.config.batch
        excerpt = min(samples, round(batch.seconds * rate)) if batch.seconds else samples
        return batch.clips * clip_gb(separator, excerpt)


def clip_gb(network: nn.Module, samples: int) -> float:
    """For each clip of this length. Weights are left out: they do not grow with the batch."""
    sizes: dict[int, int] = {}

    def measure(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        sizes[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    forward = network.predict if isinstance(network, Detector) else network
    with torch.autograd.graph.saved_tensors_hooks(measure, lambda tensor: tensor):
        forward(torch.randn(2, samples))  # Batch normalisation may refuse a single clip.
    weights = {weight.untyped_storage().data_ptr() for weight in network.parameters()}
    return sum(size for address, size in sizes.items() if address not in weights) / 2 / 2**30
