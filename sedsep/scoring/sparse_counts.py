"""A sparse matrix of counts. SciPy is slow to import, so only the bootstrap uses it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class SparseCounts:
    """Entry `i` adds `amounts[i]` to the cell `[rows[i], columns[i]]`."""

    rows: np.ndarray
    columns: np.ndarray
    shape: tuple[int, int]
    amounts: np.ndarray | int = 1

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """Each row's sum under each weighting of the columns: `[draw, column]` to `[row, draw]`."""
        if len(weights) > 1:
            return self._matrix @ weights.T
        values = weights[0][self.columns] * self.amounts
        return np.bincount(self.rows, values, self.shape[0])[:, None]

    @cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import csr_array

        amounts = np.ones(len(self.rows)) * self.amounts
        return csr_array((amounts, (self.rows, self.columns)), self.shape)
