"""Bright spots of a movie, and the flux around them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from scoreimg.sky import Sky

_MOST = 6
_FAINTEST = 0.01
"""Of the brightest."""


@dataclass(frozen=True)
class Region:
    """A circle, at offsets from the image's centre."""

    east_rad: float
    north_rad: float
    radius_rad: float

    def cover(self, sky: Sky, scale: float = 1.0) -> np.ndarray:
        """The fraction of each pixel that lies within `scale` radii."""
        distance = np.hypot.outer(sky.north_rad - self.north_rad, sky.east_rad - self.east_rad)
        inside = 0.5 + (scale * self.radius_rad - distance) / sky.pixel_rad
        return inside.clip(0, 1).astype(np.float32)

    def flux(self, images: np.ndarray, sky: Sky) -> np.ndarray:
        return np.tensordot(images, self.cover(sky))

    def excess(self, images: np.ndarray, sky: Sky) -> np.ndarray:
        """The flux above that of the surrounding annulus.

        Flux itself is positive by construction, so only this says whether a spot is there.
        """
        inside = self.cover(sky)
        around = self.cover(sky, 2.0) - self.cover(sky, math.sqrt(2))
        return np.tensordot(images, inside - around * (inside.sum() / around.sum()))


def reaches_edge(image: np.ndarray) -> bool:
    return bool(max(image[[0, -1]].max(), image[:, [0, -1]].max()) > 0.2 * image.max())


def half_flux_diameter(image: np.ndarray, sky: Sky) -> float:
    """The diameter, in radians, of the circle about the centroid that holds half the flux."""
    y, x = ndimage.center_of_mass(image)
    radius = np.hypot.outer(np.arange(sky.size) - y, np.arange(sky.size) - x)
    half = np.quantile(radius, 0.5, weights=image, method="inverted_cdf")
    return float(2 * half * sky.pixel_rad)


def find_features(image: np.ndarray, sky: Sky, resolution_rad: float) -> list[Region]:
    """Circles one resolution across, about the brightest peaks that they keep apart."""
    smooth = ndimage.gaussian_filter(image, 0.1 * resolution_rad / sky.pixel_rad)
    is_peak = (smooth == ndimage.maximum_filter(smooth, 3)) & (smooth > _FAINTEST * smooth.max())
    inside = np.abs(sky.north_rad) < (sky.field_rad - resolution_rad) / 2
    is_peak &= np.outer(inside, inside)
    regions: list[Region] = []
    for y, x in np.argwhere(is_peak)[np.argsort(-smooth[is_peak])]:
        east, north = float(sky.east_rad[x]), float(sky.north_rad[y])
        gaps = [math.hypot(east - each.east_rad, north - each.north_rad) for each in regions]
        if min(gaps, default=math.inf) >= resolution_rad:
            regions.append(Region(east, north, resolution_rad / 2))
    return regions[:_MOST]
