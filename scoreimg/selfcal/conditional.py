"""The Gaussian of the log amplitudes, or of the phases, given a model of the sky.

The two do not couple. A change of every amplitude, and a phase gradient across the array, are
mimicked exactly by a brighter or a shifted sky, so their means over the data are pinned to zero.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import sparse

from scoreimg.instrument.gain_terms import EXECUTION, GainTerms
from scoreimg.selfcal.cholesky import BlockCholesky

_DRAWS, _DRAWS_AT_ONCE = 32, 8
_JITTER = 1e-11  # of the diagonal: terms that share a slot differ only by their priors


@dataclass(frozen=True, eq=False)
class Design:
    """R, for one part of the gains of some rows."""

    terms: GainTerms
    slots: sparse.csr_array
    pattern: np.ndarray
    """(row, pin): what the sky mimics exactly."""
    weight: np.ndarray

    @cached_property
    def pins(self) -> np.ndarray:
        """(term, pin): θ must be orthogonal to each. Their products with θ are the pinned means."""
        return self.means(self.weight)

    def means(self, weight: np.ndarray) -> np.ndarray:
        """(term, pin): what turns θ into the least-squares amounts of the pattern in Rθ."""
        weighted = weight[:, None] * self.pattern
        return self.transposed(weighted @ np.linalg.pinv(self.pattern.T @ weighted))

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        return self.slots @ (self.terms.sums @ values)

    def transposed(self, rows: np.ndarray) -> np.ndarray:
        return self.terms.sums.T @ (self.slots.T @ rows)


@dataclass(frozen=True, eq=False)
class Information:
    """What the data say of one part: RᵀDR, with D each row's squared signal-to-noise."""

    design: Design
    depth: np.ndarray
    rng: Generator

    @cached_property
    def _by_slot(self) -> sparse.csr_array:
        slots = self.design.slots
        return (slots.T @ (sparse.diags_array(self.depth) @ slots)).tocsr()

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        sums = self.design.terms.sums
        return sums.T @ (self._by_slot @ (sums @ values))

    def among(self, chosen: np.ndarray) -> sparse.csr_array:
        sums = self.design.terms.sums[:, chosen]
        return (sums.T @ (self._by_slot @ sums)).tocsr()

    @cached_property
    def chance(self) -> tuple[np.ndarray, np.ndarray]:
        return self.drawn(_DRAWS, self.rng)

    def drawn(self, count: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """(term, draw): the pull of noise alone, and unit normals for the prior."""
        root, pulls = np.sqrt(self.depth)[:, None], np.empty((len(self.design.pins), count))
        for start in range(0, count, _DRAWS_AT_ONCE):
            some = pulls[:, start : start + _DRAWS_AT_ONCE]
            # Any noise of unit variance will do, since each term sums many rows.
            white = rng.random((len(root), some.shape[1])) - 0.5
            some[:] = self.design.transposed(math.sqrt(12) * root * white)
        return pulls, rng.standard_normal(pulls.shape)


class Conditional:
    """With a prior of these widths, one for each kind; terms of width zero stay zero."""

    def __init__(self, information: Information, widths: np.ndarray) -> None:
        self.information, self.widths, design = information, widths, information.design
        terms = design.terms
        sigma = widths[terms.kind]
        self._free = np.flatnonzero(sigma)
        self.precision = np.zeros(len(sigma))
        self.precision[self._free] = sigma[self._free] ** -2.0
        matrix = information.among(self._free)
        matrix += sparse.diags_array(self.precision[self._free] + _JITTER * matrix.diagonal())
        self._factor = BlockCholesky(matrix, terms.execution[self._free], terms.scan[self._free])

    def solve(self, pull: np.ndarray) -> np.ndarray:
        """G⁻¹ for (term, column)."""
        solution = np.zeros_like(pull)
        solution[self._free] = self._factor.solve(pull[self._free])
        return solution

    def pinned(self, values: np.ndarray, by_signal: bool = False) -> np.ndarray:
        """Turn a `solve`, or a draw, into that of the Gaussian which keeps the pins.

        `by_signal` weighs the pinned means by each row's squared signal-to-noise.
        """
        design = self.information.design
        pins = design.means(self.information.depth) if by_signal else design.pins
        along = self.solve(pins)
        return values - along @ (np.linalg.pinv(pins.T @ along) @ (pins.T @ values))

    def about_mean(self, values: np.ndarray) -> np.ndarray:
        """What the prior sees of `values`: pinning moves all executions alike, at no cost."""
        values = values.copy()
        own = values[self.information.design.terms.kind == EXECUTION].reshape(-1, 3)
        values[self.information.design.terms.kind == EXECUTION] = (own - own.mean(0)).ravel()
        return values

    @cached_property
    def errors(self) -> np.ndarray:
        """(term, draw): what the best values would miss of gains drawn from the prior."""
        return self.missed(self.information.chance)

    def missed(self, drawn: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        pulls, white = drawn
        return self.solve(np.sqrt(self.precision)[:, None] * white - pulls)
