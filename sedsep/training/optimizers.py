"""Adam, as the papers use, and Muon, which gets further in a short run."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from sedsep.training.devices import has_bfloat16
from sedsep.training.schedule import TrainingConfig

MIN_MATRIX_SIDE = 16


def build_optimizer(task: nn.Module, config: TrainingConfig) -> torch.optim.Optimizer:
    trained = [parameter for parameter in task.parameters() if parameter.requires_grad]
    kind = Muon if config.optimizer == "muon" else torch.optim.AdamW
    return kind(trained, config.learning_rate, weight_decay=config.weight_decay, fused=True)


class Muon(torch.optim.AdamW):
    """Updates weight matrices with their orthogonalised momentum, and other weights with AdamW.

    Unlike `torch.optim.Muon`, it takes convolution kernels, and orthogonalises matrices of one
    shape in one batch: small networks have many, and would spend their time in overhead.
    """

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in filter(_is_matrix, group["params"]):
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        with torch.no_grad():
            for weights in by_shape.values():
                self._update_matrices(weights, group["lr"], group["weight_decay"])
        return super().step(closure)

    def _update_matrices(self, weights: list[Tensor], rate: float, decay: float) -> None:
        directions = []
        for weight in weights:
            # Taking the gradient away makes AdamW skip this weight.
            gradient, weight.grad = weight.grad, None
            assert gradient is not None
            state = self.state[weight]
            if not state:
                state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
            momentum = state["momentum"].lerp_(gradient, 0.05)
            directions.append(gradient.lerp_(momentum, 0.95).flatten(1))
        updates = orthogonalised(torch.stack(directions))
        # This size matches Adam's steps, so that one learning rate serves both.
        size = 0.2 * max(updates.shape[1:]) ** 0.5
        for weight, update in zip(weights, updates, strict=True):
            weight.mul_(1 - rate * decay).sub_(update.reshape(weight.shape), alpha=rate * size)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Bring the singular values of `[matrix, row, column]` near 1 by Newton-Schulz steps."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalised(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    if has_bfloat16(matrices.device):
        matrices = matrices.bfloat16()
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def _is_matrix(weight: Tensor) -> bool:
    return weight.ndim > 1 and min(len(weight), weight[0].numel()) >= MIN_MATRIX_SIDE
