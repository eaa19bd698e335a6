"""What is known of the gains, given an image."""

from dataclasses import dataclass, replace

import numpy as np

from scoreimg.instrument.gain_terms import BASELINE, GainTerms
from scoreimg.visibilities.table import Visibilities


@dataclass(frozen=True, eq=False)
class Gains:
    terms: GainTerms
    values: np.ndarray
    """Of each term: log amplitude + i·phase."""
    deviations: np.ndarray
    """(term, draw): a few draws of their errors."""
    widths: np.ndarray
    """(part, kind): of each kind's prior; zero for a kind that the data do not call for."""

    @property
    def totals(self) -> np.ndarray:
        """(antenna or baseline, part): the rms of all its kinds together."""
        by_antenna = np.linalg.norm(self.widths[:, :BASELINE], axis=1)
        return np.array([by_antenna, self.widths[:, BASELINE]])

    def log(self, rows: Visibilities) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log gain; and the variances of its two parts, also as a complex number."""
        log = self.terms.log_gains(rows, np.column_stack([self.values, self.deviations]))
        return log[:, 0], variances(log[:, 1:])

    def removed_from(self, rows: Visibilities) -> Visibilities:
        return without_gains(rows, *self.log(rows))


def variances(deviations: np.ndarray) -> np.ndarray:
    """Of the real and of the imaginary part of each of (row, draw), as one complex number."""
    real, imag = (np.einsum("rd,rd->r", x, x) for x in (deviations.real, deviations.imag))
    return (real + 1j * imag) / max(1, deviations.shape[1])


def without_gains(rows: Visibilities, log: np.ndarray, variance: np.ndarray) -> Visibilities:
    """The rows whose χ² is that of `rows` averaged over the gains: y·conj(E g)/E|g|², at w·E|g|².

    Dividing by the best gain alone would keep the noise that it fitted, and raise the flux.
    """
    vis = rows.vis * np.exp(-log - (3 * variance.real + variance.imag) / 2)
    return replace(rows, vis=vis, weight=rows.weight * np.exp(2 * (log.real + variance.real)))
