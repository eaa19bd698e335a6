"""Closure phases and log closure amplitudes, with their covariance (equations 3 to 11)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.scans import columns, split_by


@dataclass(frozen=True)
class ClosureSet:
    """A maximal non-redundant set of closures of one kind."""

    matrix: sparse.csr_array
    """(closures, visibilities): L or M of equation 6."""
    whitener: sparse.csr_array
    """(closures, closures): W with WᵀW the inverse of the covariance in equation 9."""
    row: np.ndarray
    """For each closure, the visibility that enters it and no other."""

    def __len__(self) -> int:
        return len(self.row)


@dataclass(frozen=True)
class Closures:
    vis: Visibilities
    amplitude: ClosureSet
    phase: ClosureSet
    variance: np.ndarray
    """Of each visibility's logarithm, with the floor."""

    def __len__(self) -> int:
        return len(self.amplitude) + len(self.phase)


def form_closures(vis: Visibilities, floor: float) -> Closures:
    """Close the rows that share a time and a frequency. `floor` is a fractional error."""
    time_mjd, frequency_hz, stations = columns(vis)
    variance = 1 / (vis.weight * np.abs(vis.vis) ** 2) + floor**2
    blocks = [rows[np.argsort(variance[rows])] for rows in split_by(time_mjd, frequency_hz)]
    amplitude, phase = (_closure_set(blocks, stations, variance, sign) for sign in (1, -1))
    closures = Closures(vis, amplitude, phase, variance)
    if not len(closures):
        most = max(len(np.unique(stations[:, rows])) for rows in blocks)
        raise ScoreimgError(
            f"no closure can be formed: at most {most} stations detect the source at once, and a "
            "closure needs a loop of baselines among 3 (phase) or 4 (amplitude)"
        )
    return closures


def _closure_set(
    blocks: list[np.ndarray], stations: np.ndarray, variance: np.ndarray, sign: int
) -> ClosureSet:
    """A gain adds to a baseline's log amplitude (`sign` +1) or phase (−1) at both of its ends."""
    matrices, whiteners, own_rows = [], [], []
    for rows in blocks:
        one_hot = np.eye(stations.max() + 1)[stations[:, rows]]
        matrix, own = _loops(one_hot[0] + sign * one_hot[1])
        covariance = (matrix * variance[rows]) @ matrix.T
        matrices.append(sparse.coo_array(matrix))
        whiteners.append(sparse.coo_array(np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))))
        own_rows.append(rows[own])
    in_order = np.argsort(np.concatenate(blocks))
    return ClosureSet(
        sparse.block_diag(matrices, "csr")[:, in_order],
        sparse.block_diag(whiteners, "csr"),
        np.concatenate(own_rows),
    )


def _loops(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A basis of the sums of baselines from which the gains in `design` cancel.

    The first baselines that can fix the gains do so, and each of the others closes one loop with
    them. The best come first, so a noisy baseline spoils one closure only.
    """
    fixes, unexplained = np.zeros(len(design), bool), design.copy()
    while (left := np.flatnonzero(np.abs(unexplained).max(1) > 1e-9)).size:
        fixes[left[0]] = True
        direction = unexplained[left[0]] / np.linalg.norm(unexplained[left[0]])
        unexplained -= np.outer(unexplained @ direction, direction)
    matrix = np.eye(len(design))[~fixes]
    # Whole numbers, or halves where an amplitude's loop joins two separate triangles.
    matrix[:, fixes] = -(2 * design[~fixes] @ np.linalg.pinv(design[fixes])).round() / 2
    return matrix, ~fixes
