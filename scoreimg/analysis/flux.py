"""Fluxes and temperatures."""

import numpy as np
from scipy.constants import Boltzmann, Planck, speed_of_light

from scoreimg.sky import Sky


def aperture_flux(
    images: np.ndarray, sky: Sky, radius_rad: float, east_rad: float = 0, north_rad: float = 0
) -> np.ndarray:
    """The flux of each image (..., y, x) in a circle. Pixels on its edge count in part."""
    distance = np.hypot(sky.east_rad - east_rad, sky.north_rad[:, None] - north_rad)
    inside = np.clip((radius_rad - distance) / sky.pixel_rad + 0.5, 0, 1)
    return np.tensordot(images, inside, 2)


def brightness_temperature(jy_per_sr: np.ndarray, frequency_hz: float) -> np.ndarray:
    """In kelvin, by Planck's law; 0 where the brightness is not positive."""
    ratio = 2 * Planck * frequency_hz**3 / speed_of_light**2 / (1e-26 * jy_per_sr.clip(1e-100))
    return np.where(jy_per_sr > 0, Planck * frequency_hz / Boltzmann / np.log1p(ratio), 0)
