"""Fluxes, peaks and sizes in a region: of each sample, and by the data alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from scoreimg.sky import Sky

_STEPS = 5  # of the curve of growth, to a pixel


@dataclass(frozen=True, eq=False)
class Aperture:
    name: str
    weights: np.ndarray
    """Of each pixel in the flux: its share that lies inside or, for a point, the beam."""
    shape: np.ndarray
    """Of the source that the data are asked for, of flux 1: the region filled, or a point."""
    is_point: bool = False

    def flux(self, images: np.ndarray) -> np.ndarray:
        return np.einsum("...yx,yx->...", images, self.weights)


class DataFlux(NamedTuple):
    """What least squares adds to the posterior's flux, with the rest of the sky held."""

    excess_jy: float
    noise_jy: float


def flux_by_the_data(
    aperture: Aperture, residual_sigma: np.ndarray, sensitivity: np.ndarray, dirty_beam: np.ndarray
) -> DataFlux:
    """`dirty_beam` has a peak of 1, and twice the image's size."""
    size, white = len(sensitivity), aperture.shape / sensitivity
    precision = np.vdot(
        white, signal.fftconvolve(white, dirty_beam)[size : 2 * size, size : 2 * size]
    )
    return DataFlux(float(np.vdot(white, residual_sigma) / precision), float(precision**-0.5))


def centroid(image: np.ndarray, sky: Sky) -> tuple[float, float]:
    """East and North of the image's centre."""
    return image.sum(0) @ sky.east_rad / image.sum(), image.sum(1) @ sky.north_rad / image.sum()


def enclosing_radii(
    image: np.ndarray, sky: Sky, shares: tuple[float, ...], inclination_deg: float, angle_deg: float
) -> np.ndarray:
    """The semi-major axes of the ellipses about the centroid that hold these shares of the flux."""
    east, north = centroid(image, sky)
    place = np.add.outer(sky.north_rad - north, 1j * (sky.east_rad - east))
    place *= np.exp(-1j * np.radians(angle_deg))
    radius = np.hypot(place.real, place.imag / np.cos(np.radians(inclination_deg))) / sky.pixel_rad
    rings = np.bincount(np.rint(_STEPS * radius).astype(int).ravel(), image.ravel())
    growth = np.maximum.accumulate(ndimage.uniform_filter1d(rings, _STEPS).cumsum())
    radii = (np.arange(len(growth)) + 0.5) / _STEPS * sky.pixel_rad
    return np.interp(np.multiply(shares, image.sum()), growth, radii)
