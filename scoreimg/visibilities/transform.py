"""The Fourier transform between an image and scattered visibilities."""

from collections.abc import Iterator
from typing import Any

import finufft
import numpy as np
import torch

from scoreimg.sky import Sky
from scoreimg.visibilities.beams import View
from scoreimg.visibilities.table import Visibilities, fringe

# Tight enough that the dirty beam stays positive semi-definite at any real signal-to-noise.
_TOLERANCE = 1e-10
ROUGH = 1e-2
"""A tolerance at which single precision serves, as for millions of pixels."""


def observed(
    images: np.ndarray, sky: Sky, rows: Visibilities, tolerance: float = _TOLERANCE
) -> np.ndarray:
    """`predict`, with each row seeing the images through its own beam."""
    if not views_of(rows, sky):
        return predict(images, sky, rows.u, rows.v, tolerance)
    values = np.empty((*images.shape[:-2], len(rows)), complex)
    for view, part, own, turn in _by_term(rows, sky):
        seen = images[view.pixels] * view.gain
        values[..., own] = predict(seen, part, rows.u[own], rows.v[own], tolerance) * turn
    return values


def dirty(
    values: np.ndarray, sky: Sky, rows: Visibilities, tolerance: float = _TOLERANCE
) -> np.ndarray:
    """The adjoint of `observed`."""
    if not views_of(rows, sky):
        return back_project(values, sky, rows.u, rows.v, tolerance)
    images = np.zeros((*values.shape[:-1], sky.size, sky.size))
    for view, part, own, turn in _by_term(rows, sky):
        seen = back_project(
            values[..., own] * turn.conj(), part, rows.u[own], rows.v[own], tolerance
        )
        images[view.pixels] += seen * view.gain
    return images


def views_of(rows: Visibilities, sky: Sky) -> tuple[View, ...]:
    return rows.beams.views(sky) if rows.beams else ()


def _by_term(rows: Visibilities, sky: Sky) -> Iterator[tuple[View, Sky, np.ndarray, np.ndarray]]:
    """Each term's view, its grid, its rows, and their fringes at that grid's centre."""
    for term, view in enumerate(views_of(rows, sky)):
        if len(own := np.flatnonzero(rows.term == term)):
            middle = view.size // 2
            east, north = sky.east_rad[view.column + middle], sky.north_rad[view.row + middle]
            turn = fringe(rows.u[own] * east + rows.v[own] * north)
            yield view, Sky(view.size, sky.pixel_rad), own, turn


def predict(
    images: np.ndarray, sky: Sky, u: np.ndarray, v: np.ndarray, tolerance: float = _TOLERANCE
) -> np.ndarray:
    """The visibilities (..., row) of an image or a stack of them, in Jy/pixel."""
    return finufft.nufft2d2(*_cast(sky, u, v, images, tolerance), isign=1, **_settings(tolerance))


def predict_points(
    places: np.ndarray, fluxes: np.ndarray, u: np.ndarray, v: np.ndarray
) -> np.ndarray:
    """The visibilities of point sources at `places` (source, 2), in radians East and North."""
    east, north = np.ascontiguousarray(2 * np.pi * places.T)
    u, v = np.ascontiguousarray(u), np.ascontiguousarray(v)
    return finufft.nufft2d3(
        east, north, fluxes.astype(complex), u, v, isign=1, **_settings(_TOLERANCE)
    )


def back_project(
    values: np.ndarray, sky: Sky, u: np.ndarray, v: np.ndarray, tolerance: float = _TOLERANCE
) -> np.ndarray:
    """The adjoint of `predict` for real images: Re Σ value · exp(−2πi(ul + vm))."""
    arrays, shape = _cast(sky, u, v, values, tolerance), (sky.size, sky.size)
    return np.real(finufft.nufft2d1(*arrays, shape, isign=-1, **_settings(tolerance)))


def _cast(
    sky: Sky, u: np.ndarray, v: np.ndarray, values: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if tolerance < ROUGH:
        return *sky.phase_steps(u, v), np.ascontiguousarray(values, complex)
    y, x = np.remainder(sky.phase_steps(u, v), 2 * np.pi).astype("f4")
    return y, x, np.ascontiguousarray(values, "c8")


def _settings(tolerance: float) -> dict[str, Any]:
    # Loose transforms come in large stacks, whose cost is the FFT's. 0 lets finufft choose.
    oversampling = 0 if tolerance == _TOLERANCE else 1.25
    return {"eps": tolerance, "upsampfac": oversampling, "nthreads": torch.get_num_threads()}
