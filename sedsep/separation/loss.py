"""FUSS's loss for a variable number of sources, with groupwise permutation-invariant training."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sedsep.separation.assignment import assign

EPSILON = 1e-8
ACTIVE_THRESHOLD = 1e-3
"""The loss of an active slot levels off once its error is 30 dB below the reference."""
INACTIVE_THRESHOLD = 1e-2
"""The loss of an unused slot levels off once its output is 20 dB below the mixture."""


def variable_source_loss(
    references: Tensor, estimates: Tensor, permuted: Sequence[range]
) -> tuple[Tensor, Tensor]:
    """The mean loss in decibels, as two terms: that of the active and of the silent references.

    Both inputs are `[batch, slot, sample]`. Slots are matched within each range of `permuted`.
    """
    with torch.autocast(references.device.type, enabled=False):
        energies = references.square().sum(-1)
        errors = _pairwise_errors(references, estimates, energies)
    # Slots are matched by the loss without its thresholds.
    order = best_order(torch.log10(errors.detach() + EPSILON), permuted)
    matched = errors.gather(2, order.unsqueeze(-1)).squeeze(-1)
    mixture_energy = references.sum(1).square().sum(-1, keepdim=True)
    active = energies > references.size(-1) * 1e-16
    floor = torch.where(active, ACTIVE_THRESHOLD * energies, INACTIVE_THRESHOLD * mixture_energy)
    losses = 10 * torch.log10(matched + floor + EPSILON)
    return (losses * active).mean(), (losses * ~active).mean()


def _pairwise_errors(references: Tensor, estimates: Tensor, energies: Tensor) -> Tensor:
    """Squared distances `[batch, reference, estimate]`, from one Gram matrix."""
    products = (estimates @ references.mT).mT  # this way round, the gradient is contiguous
    estimated = torch.linalg.vecdot(estimates, estimates)
    return (energies.unsqueeze(2) - 2 * products + estimated.unsqueeze(1)).clamp_min(0)


def best_order(costs: Tensor, permuted: Sequence[range]) -> Tensor:
    """For `[batch, reference, estimate]`, each reference's estimate in the cheapest permutation."""
    order = torch.arange(costs.size(1), device=costs.device).repeat(len(costs), 1)
    for span in permuted:
        group = slice(span.start, span.stop)
        order[:, group] = span.start + assign(costs[:, group, group])
    return order
