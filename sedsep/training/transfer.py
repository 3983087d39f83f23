"""Transfer learning: initialising a model from another's weights."""

import logging
from collections.abc import Sequence

import torch
from torch import nn

logger = logging.getLogger(__name__)

CLASS_LAYERS = ("head.classify.", "head.attend.")


@torch.no_grad()
def copy_weights(
    source: nn.Module, target: nn.Module, source_classes: Sequence[str], classes: Sequence[str]
) -> None:
    """Copy the tensors whose name and shape match, and the output weights of shared classes."""
    source_weights, copied = source.state_dict(), 0
    shared = [name for name in classes if name in source_classes]
    weights = target.state_dict()
    for name, weight in weights.items():
        # Middle integration holds the plain detector's encoder one level down.
        old = source_weights.get(
            name, source_weights.get(name.replace("encoder.shared.", "encoder."))
        )
        if old is None or old.shape[1:] != weight.shape[1:]:
            continue
        if any(layer in name for layer in CLASS_LAYERS):
            for label in shared:
                weight[classes.index(label)] = old[source_classes.index(label)]
        elif old.shape == weight.shape:
            weight.copy_(old)
            copied += 1
    has_classes = any(CLASS_LAYERS[0] in name for name in weights)
    classes_too = f" and {len(shared)} classes" if has_classes else ""
    logger.info("Copied %d of %d tensors%s", copied, len(weights), classes_too)
