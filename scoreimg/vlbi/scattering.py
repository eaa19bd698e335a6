"""Interstellar scattering towards Sgr A*: the dipole model of Johnson et al. (2018)."""

import math
from dataclasses import replace

import numpy as np
from scipy import constants, optimize, special

from scoreimg.sky import MAS
from scoreimg.visibilities.table import Visibilities
from scoreimg.vlbi.scans import columns

_MAJOR_RAD, _MINOR_RAD = 1.380 * MAS, 0.703 * MAS
"""The full widths at half maximum at a wavelength of 1 cm. They grow with its square."""
_ANGLE_RAD = math.radians(81.9)
_INDEX, _INNER_SCALE_M, _MAGNIFICATION = 1.38, 800e3, 0.53


def blur_kernel(u: np.ndarray, v: np.ndarray, frequency_hz: np.ndarray) -> np.ndarray:
    """The factor exp(−D/2) by which scattering lowers each visibility.

    The phase structure function D sums waves of all directions. It is quadratic, which makes the
    kernel a Gaussian, only on baselines shorter than the inner scale.
    """
    direction = np.linspace(0, math.pi, 48, endpoint=False)  # from the major axis

    def power(anisotropy: float) -> np.ndarray:
        return (1 + anisotropy * np.sin(direction) ** 2) ** -(1 + _INDEX / 2)

    def along_major(anisotropy: float) -> float:
        return np.average(np.cos(direction) ** 2, weights=power(anisotropy))

    total = _MAJOR_RAD**2 + _MINOR_RAD**2
    anisotropy = optimize.brentq(lambda each: along_major(each) - _MAJOR_RAD**2 / total, 0, 50)
    wavelength_m = constants.c / frequency_hz
    scale = 2 * _INNER_SCALE_M * (1 + _MAGNIFICATION) / wavelength_m
    angle = _ANGLE_RAD + direction[:, None]
    projected = (u * np.sin(angle) + v * np.cos(angle)) / scale
    squares = (special.hyp1f1(-_INDEX / 2, 0.5, -(projected**2)) - 1) / _INDEX * scale**2
    mean_square = np.average(squares, 0, power(anisotropy))
    return np.exp(-(math.pi**2) / math.log(16) * total * (wavelength_m / 0.01) ** 4 * mean_square)


def deblur(vis: Visibilities, refractive_noise_jy: float) -> Visibilities:
    """Add the refractive noise to the errors, and divide the blur out of data and errors alike."""
    kernel = blur_kernel(vis.u, vis.v, columns(vis)[1])
    weight = kernel**2 / (1 / vis.weight + refractive_noise_jy**2)
    seen = kernel > 1e-6
    return replace(vis[seen], vis=vis.vis[seen] / kernel[seen], weight=weight[seen])
