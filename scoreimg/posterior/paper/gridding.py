"""The sinc gridding of Dia et al., with each cell's noise taken from the scatter in it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from scoreimg.errors import ScoreimgError
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities

_LEAST_POINTS = 5


@dataclass(frozen=True)
class Gridded:
    """Visibilities on the FFT grid of an image: (n, n), Hermitian, in FFT order."""

    vis: np.ndarray
    variance: np.ndarray
    """(n, n, 2), of the real and imaginary parts; infinite where nothing was measured."""


def grid(vis: Visibilities, sky: Sky) -> Gridded:
    """A cell's value is the sinc-weighted mean of its points. For its scatter, cell and kernel
    grow together until they hold five.
    """
    n = sky.size
    # The FFT's kernel is exp(−i…), so a cell's index is minus the visibility's phase step.
    places = np.stack(sky.phase_steps(vis.u, vis.v), 1) * (-n / (2 * np.pi))
    places, values = np.concatenate([places, -places]), np.concatenate([vis.vis, vis.vis.conj()])
    inside = np.abs(places).max(1) < n / 2 - 0.5
    places, weight = places[inside], np.tile(vis.weight, 2)[inside]
    parts = np.stack([values.real, values.imag], 1)[inside]
    if len(places) < _LEAST_POINTS:
        raise ScoreimgError("too few baselines fit on the grid; choose a smaller --pixel")

    cells, owner, counts = np.unique(
        places.round(), axis=0, return_inverse=True, return_counts=True
    )
    kernel = weight * np.sinc(places - cells[owner]).prod(1)
    mean, scatter, effective = _moments(owner, kernel, parts)

    sparse = counts < _LEAST_POINTS
    distance, nearest = KDTree(places).query(cells[sparse], _LEAST_POINTS, p=np.inf)
    width = 2 * distance[:, -1:, None]
    kernel = weight[nearest] * np.sinc((places[nearest] - cells[sparse, None]) / width).prod(2)
    owner = np.arange(len(nearest)).repeat(_LEAST_POINTS)
    scatter[sparse] = _moments(owner, kernel.ravel(), parts[nearest.ravel()])[1]

    gridded = Gridded(np.zeros((n, n), complex), np.full((n, n, 2), np.inf))
    rows, columns = cells.astype(int).T
    gridded.vis[rows, columns] = mean @ [1, 1j]
    gridded.variance[rows, columns] = scatter / effective
    return gridded


def _moments(
    owner: np.ndarray, weight: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's weighted mean, unbiased variance and effective number of points."""

    def summed(columns: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(owner, weight * column) for column in columns.T], 1)

    total, squares = np.split(summed(np.stack([np.ones_like(weight), weight], 1)), 2, 1)
    mean, effective = summed(parts) / total, total**2 / squares
    scatter = summed((parts - mean[owner]) ** 2) / total
    return mean, scatter * effective / np.maximum(effective - 1, 1e-9), effective
