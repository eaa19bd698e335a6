"""Solve with the gains' precision matrix, which couples scans only through longer-lasting terms."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from scoreimg.runtime.memory import check_memory


class BlockCholesky:
    """For each execution, a dense block for each scan and one for the border (scan −1)."""

    def __init__(self, matrix: sparse.csr_array, execution: np.ndarray, scan: np.ndarray) -> None:
        self._scans: list[tuple[np.ndarray, Tensor]] = []
        self._borders: list[tuple[np.ndarray, Tensor]] = []
        for each in np.unique(execution):
            border = np.flatnonzero((execution == each) & (scan < 0))
            check_memory(24 * len(border) ** 2, "choose fewer windows, or --gains off")
            corner = torch.from_numpy(matrix[border][:, border].toarray())
            for one in np.unique(scan[(execution == each) & (scan >= 0)]):
                rows = matrix[own := np.flatnonzero(scan == one)]
                factor = torch.linalg.cholesky(torch.from_numpy(rows[:, own].toarray()))
                coupling = torch.from_numpy(rows[:, border].toarray())
                coupling = torch.linalg.solve_triangular(factor, coupling, upper=False)
                corner.addmm_(coupling.T, coupling, alpha=-1)
                self._scans.append((own, factor))
            self._borders.append((border, torch.linalg.cholesky(corner)))
        self._in_border = np.flatnonzero(scan < 0)
        self._coupling = matrix[self._in_border]

    def solve(self, rhs: np.ndarray) -> np.ndarray:
        """For (term, column)."""
        within = _solved(self._scans, rhs)
        left = np.zeros_like(rhs)
        left[self._in_border] = rhs[self._in_border] - self._coupling @ within
        border = _solved(self._borders, left)
        return within + border - _solved(self._scans, self._coupling.T @ border[self._in_border])


def _solved(blocks: list[tuple[np.ndarray, Tensor]], rhs: np.ndarray) -> np.ndarray:
    solution = np.zeros_like(rhs)
    for rows, factor in blocks:
        solution[rows] = torch.cholesky_solve(torch.from_numpy(rhs[rows]), factor).numpy()
    return solution
