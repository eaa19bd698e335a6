"""Move samples to a mean gain of 1 and the data's mean position.

A faint antenna's gain is barely known, so with those means pinned the sky's scale and place stay
loose. The sampler handles that badly, and so works with the means weighted by signal instead.
Given an image, the plain means are then Gaussian; each sample draws its own, and takes them up.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import fft, ndimage

from scoreimg.posterior.columns import inner
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.selfcal.solver import GainSolver
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import dirty

_STREAM = 1  # beside each sample's own


@dataclass(frozen=True, eq=False)
class Gauge:
    """The log scale, and the shift East and North in pixels: centre − slopes·image + root·noise."""

    centre: np.ndarray
    slopes: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, solver: GainSolver, rows: Visibilities, model: np.ndarray, sky: Sky) -> Self:
        """`rows` are the solver's, as a measurement of the image; `model` is the whole sky's."""
        pixels = solver.gains.terms.offset_rad / sky.pixel_rad
        amplitude, phase = (each.pins for each in solver.designs)
        means = np.hstack([amplitude, 1j * pixels * phase])
        along = solver.covariance(means, by_signal=True)
        changed = solver.times(along).T * model
        prior = inner(along, solver.constant_pull()[:, None])[:, 0]
        values, vectors = np.linalg.eigh(inner(means, along))
        return cls(
            (changed.conj() @ (rows.weight * rows.vis)).real + prior,
            dirty(changed * rows.weight, sky, rows),
            vectors * np.sqrt(values.clip(0)) @ vectors.T,
        )

    def amounts(self, image: np.ndarray, seed: int, index: int) -> np.ndarray:
        """By which the sample of this number is to be `moved`."""
        noise = np.random.default_rng([seed, index, _STREAM]).standard_normal(3)
        return self.centre - np.tensordot(self.slopes, image) + self.root @ noise


def ungauged(image: np.ndarray, quadratic: Quadratic) -> np.ndarray:
    """Back at the scale and place that the sampler's likelihood holds fixed."""
    step = 1e-3
    slopes = np.array([(moved(image, x) - moved(image, -x)) / (2 * step) for x in step * np.eye(3)])
    left, *others = (
        quadratic.dirty_image(torch.from_numpy(image + x)).numpy() for x in (0, *slopes)
    )
    curvature = np.tensordot(slopes, left - np.array(others), ((1, 2), (1, 2)))
    return moved(image, np.linalg.lstsq(curvature, np.tensordot(slopes, left))[0])


def moved(image: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Scaled, and shifted exactly for every baseline that the pixels resolve."""
    (scale, east, north), size = amounts, len(image)
    modes = ndimage.fourier_shift(
        fft.rfft2(image.astype(float), (2 * size,) * 2), (north, -east), 2 * size
    )
    return np.exp(scale) * fft.irfft2(modes)[:size, :size]
