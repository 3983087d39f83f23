"""Linear assignment for a batch, on its device: SciPy's would make every step wait for the GPU."""

from functools import cache

import torch
from torch import Tensor


def assign(costs: Tensor) -> Tensor:
    """For `[batch, row, column]`, the column of each row that makes the summed cost least.

    Dynamic programming over the sets of columns taken: 2^n states in place of n! permutations.
    """
    batch, size, _ = costs.shape
    without, absent = _subsets(size, costs.device)
    least = costs.new_full((batch, 2**size), torch.inf)
    least[:, 0] = 0
    choices = []
    for row in range(size):
        totals = least[:, without] + costs[:, row, None, :]
        least, choice = totals.masked_fill(absent, torch.inf).min(-1)
        choices.append(choice)
    taken = torch.full((batch, 1), 2**size - 1, device=costs.device)
    columns = []
    for choice in reversed(choices):
        columns.append(choice.gather(1, taken))
        taken = without[taken, columns[-1]]
    return torch.cat(columns[::-1], dim=1)


@cache
def _subsets(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each `[set, column]`: the set without that column, and whether it was already absent."""
    sets = torch.arange(2**size, device=device).unsqueeze(1)
    without = sets & ~(2 ** torch.arange(size, device=device))
    return without, without == sets
