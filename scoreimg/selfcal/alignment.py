"""A coarse search for executions that lie too far apart for Newton's method."""

import numpy as np
from scipy import ndimage

from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project, observed

_GAINED_CHI2 = 50.0  # which a shift must gain, far beyond what noise gives anywhere in a field
_CLEAR = 1.5  # times any other match: sparse executions also match each other's sidelobes


def offsets_of(rows: Visibilities, execution: np.ndarray, sky: Sky) -> np.ndarray:
    """East and North (execution, 2), in radians, of the sky in each execution.

    Each is matched to an image of those before it, from the shortest baselines up, since short
    ones are what all executions share.
    """
    reach = np.bincount(execution, rows.weight * rows.baseline) / np.bincount(
        execution, rows.weight
    )
    first, *later = np.argsort(reach)
    offsets, aligned = np.zeros((len(reach), 2)), Quadratic.of([rows[execution == first]], sky)
    for each in later:
        own = rows[execution == each]
        model = observed(ridge_estimate(aligned).image, sky, own)
        match = back_project(own.weight * model.conj() * own.vis, sky, own.u, own.v)
        row, column = np.unravel_index(match.argmax(), match.shape)
        *others, best = np.sort(match[match == ndimage.maximum_filter(match, 3)])
        gained = 2 * (best - match[sky.size // 2, sky.size // 2])
        if gained > _GAINED_CHI2 and best > _CLEAR * max(others, default=0):
            offsets[each] = sky.east_rad[column], sky.north_rad[row]
        aligned += Quadratic.of([own.centred_on(own.target.moved(*offsets[each]))], sky)
    return offsets
