"""Spot the rows that would wreck a first image, with no model to judge them by."""

import numpy as np
from scipy.spatial import KDTree

from scoreimg.visibilities.table import Visibilities

_CEILINGS = {0.9: 1000, 0.99: 30}  # times these quantiles of a window's weights
_GLARING = 8.0  # times the upper quartile of the amplitudes around a row
_RING, _NEIGHBOURS = 200, 12  # rows


def weight_ceilings(vis: Visibilities) -> dict[int, tuple[float, float]]:
    """`NoiseModel.ceilings`. An image would fit a row of wild weight, and so hide it."""
    ceilings = {}
    for window in np.unique(vis.windows).tolist():
        weight = vis.weight[vis.windows == window]
        usual, *high = np.quantile(weight, [0.5, *_CEILINGS], method="lower")
        ceilings[window] = float(min(np.multiply(high, list(_CEILINGS.values())))), float(usual)
    return ceilings


def glaring(vis: Visibilities) -> np.ndarray:
    """Which rows far outshine both those of their length, and their neighbours in the uv plane."""
    amplitude, found = np.abs(vis.vis), np.zeros(len(vis), bool)
    if len(vis) < _RING:
        return found
    for ring in np.array_split(np.argsort(vis.baseline), min(100, len(vis) // _RING)):
        found[ring] = amplitude[ring] > _GLARING * np.quantile(amplitude[ring], 0.75)
    if found.any():
        places = np.stack([vis.u, vis.v], 1)
        tree = KDTree(np.vstack([places, -places]), balanced_tree=False)
        around = tree.query(places[found], _NEIGHBOURS)[1] % len(vis)
        found[found] = amplitude[found] > _GLARING * np.quantile(amplitude[around], 0.75, 1)
    return found
