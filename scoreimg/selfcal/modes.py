"""The combinations of gains that the sky can mimic.

They are the top eigenvectors of G⁻¹U(H + I/τ²)⁻¹Uᵀ. Each eigenvalue is the share of a mode's
information that a sky of white pixels τ takes. The other modes may stay at their best values.
"""

import math

import numpy as np
import torch

from scoreimg.posterior.columns import batches, inner, mixed
from scoreimg.posterior.linearised import Unknowns
from scoreimg.posterior.solver import System
from scoreimg.selfcal.solver import GainSolver
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import ROUGH, dirty, observed

_LEAST_SHARE = 0.12
_PROBES, _TRIED_A_SHARE, _MOST_TRIED = 16, 2.2, 768


class ModeSearch:
    """Subspace iteration, which takes a step whenever the gains have moved."""

    def __init__(self, solver: GainSolver) -> None:
        self.solver, self._rng = solver, np.random.default_rng(1)
        self.modes = np.zeros((len(solver.gains.values), 0), complex)
        """(term, mode)."""
        self.shares = np.zeros(0)

    def step(self, rows: Visibilities, model: np.ndarray, sky: Sky, system: System) -> None:
        """Nyström's approximation, from the modes at hand and draws of the gains' errors.

        `rows` measure the image's transform, `model` is the whole sky's, and `system` has s = τ².
        """
        solver = self.solver

        def mimicked(values: np.ndarray) -> np.ndarray:
            """U(H + I/τ²)⁻¹Uᵀ."""
            pulls = np.empty_like(values)
            for some in batches(values.shape[1], max(len(rows), sky.size**2)):
                moved = solver.times(values[:, some]).T * (rows.weight * model)
                images = dirty(moved, sky, rows, ROUGH)
                mimic = system.guess(torch.from_numpy(images).float()).numpy()
                seen = observed(mimic, sky, rows, ROUGH)
                seen *= system.s * rows.weight * model.conj()
                pulls[:, some] = solver.transposed(seen.T)
            return pulls

        # A draw's product is the sum of all the shares, which says how many modes to try.
        probes = solver.errors(_PROBES, self._rng, by_signal=True)
        pulls = mimicked(probes)
        total = inner(probes, pulls).trace() / _PROBES
        count = min(_MOST_TRIED, math.ceil(_TRIED_A_SHARE * total))
        kept = self.modes[:, :count]
        others = np.hstack([kept, solver.errors(count - kept.shape[1], self._rng, by_signal=True)])
        tried, pulls = np.hstack([probes, others]), np.hstack([pulls, mimicked(others)])
        overlap = inner(tried, pulls)
        values, basis = _eigh((overlap + overlap.T) / 2)
        # Below this, the transforms' errors would pass for modes.
        real = values > 1e-3 * _LEAST_SHARE + 1e-4 * values[-1]
        basis = basis[:, real] / np.sqrt(values[real])
        moved = solver.covariance(pulls, by_signal=True)
        shares, mixes = _eigh(basis.T @ inner(pulls, moved) @ basis)
        chosen = np.flatnonzero(shares > _LEAST_SHARE)[::-1]
        self.shares = shares[chosen]
        self.modes = mixed(moved, basis @ mixes[:, chosen] / np.sqrt(self.shares))

    def unknowns(self, rows: Visibilities, model: np.ndarray) -> Unknowns:
        """The modes, for any rows whose whole sky has this model."""
        solver, terms = self.solver, self.solver.gains.terms
        amplitude, phase = terms.slots_of(rows)

        def moved(by_slot: np.ndarray, some: np.ndarray) -> np.ndarray:
            log = amplitude[some] @ by_slot.real + 1j * (phase[some] @ by_slot.imag)
            return log * model[some, None]

        curved = np.column_stack([solver.prior_times(self.modes), solver.constant_pull()])
        return Unknowns(terms.sums @ self.modes, moved, inner(self.modes, curved), self.shares)


def _eigh(matrix: np.ndarray) -> list[np.ndarray]:
    return [each.numpy() for each in torch.linalg.eigh(torch.from_numpy(matrix))]
