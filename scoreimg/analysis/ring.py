"""The parameters of a ring, as the EHT defines them (2019, ApJL 875, L4)."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage, optimize

from scoreimg.parabola import vertex
from scoreimg.sky import Sky

_RAYS, _RADII = 360, 101
_CORE = 0.1
"""The fraction of the rays' length that counts as the centre: 5 µas of the EHT's 50."""


@dataclass(frozen=True)
class Ring:
    centre_yx: tuple[float, float]
    """In pixels."""
    diameter_rad: float
    width_rad: float
    angle_deg: float
    """η, where the ring is brightest: east of north, from 0 to 360."""
    asymmetry: float
    """A, from 0 for an even ring to 1 for a point."""
    contrast: float
    """f_C, the brightness of the centre over that of the ring."""
    roughness: float
    """The standard deviation of the peak radius over its mean."""
    completeness: float
    """The fraction of rays whose peak is at least twice as bright as the centre."""

    @property
    def is_ring(self) -> bool:
        """Whether a roughly circular ridge runs most of the way round a darker centre."""
        return self.roughness < 0.2 and self.completeness > 0.6 and self.asymmetry < 0.6


def measure_ring(
    image: np.ndarray, sky: Sky, reach_rad: float, near_yx: tuple[float, float] | None = None
) -> Ring:
    """Measure along rays of length `reach_rad`, from the centre that makes the ridge roundest."""
    spline = ndimage.spline_filter(image.astype(float), mode="nearest")
    reach = reach_rad / sky.pixel_rad

    def roughness(centre: np.ndarray) -> float:
        peak = _peak_positions(_rays(spline, centre, reach, _RAYS // 6, _RADII // 3))
        # Rays from a bright spot all peak at once, and rays from empty sky all at their ends.
        astray = np.mean((peak < _CORE) | (peak > 1 - _CORE))
        return float(peak.std() / max(peak.mean(), _CORE) + astray)

    if near_yx is None:
        middle = ndimage.center_of_mass(np.where(image > 0.2 * image.max(), image, 0))
        offsets = np.array(list(product(np.linspace(-0.5, 0.5, 11) * reach, repeat=2)))
        near_yx = min(middle + offsets, key=roughness)
    simplex = np.array(near_yx) + 0.05 * reach * np.array([[0, 0], [1, 0], [0, 1]])
    settings = {"initial_simplex": simplex, "xatol": 0.003 * reach, "fatol": math.inf}
    centre = optimize.minimize(roughness, near_yx, method="Nelder-Mead", options=settings).x

    rays = _rays(spline, centre, reach, _RAYS, _RADII)
    radii, peak = np.linspace(0, 1, _RADII), _peak_positions(rays)
    radius, width = peak.mean(), _widths(rays - rays[:, -1].mean()).mean()
    on_ring = rays[:, np.abs(radii - radius) <= max(width / 2, radii[1])]
    moment = np.exp(2j * math.pi * np.arange(_RAYS) / _RAYS) @ on_ring / on_ring.sum(0)
    profile = rays.mean(0)
    core = np.average(profile, weights=radii * (radii <= _CORE))
    return Ring(
        centre_yx=(float(centre[0]), float(centre[1])),
        diameter_rad=float(2 * radius * reach_rad),
        width_rad=float(width * reach_rad),
        angle_deg=mean_angle_deg(np.angle(moment, deg=True)),
        asymmetry=float(np.abs(moment).mean()),
        contrast=float(core / np.interp(radius, radii, profile)),
        roughness=float(peak.std() / max(radius, _CORE)),
        completeness=float(np.mean(rays.max(1) > 2 * core)),
    )


def mean_angle_deg(angles_deg: np.ndarray) -> float:
    return float(np.angle(np.exp(1j * np.radians(angles_deg)).sum(), deg=True) % 360)


def turn_deg(start_deg: np.ndarray | float, end_deg: np.ndarray | float) -> np.ndarray:
    """The shorter way from one angle to another, with its sign."""
    return (np.subtract(end_deg, start_deg) + 180) % 360 - 180


def _rays(
    spline: np.ndarray, centre: np.ndarray, reach: float, rays: int, radii: int
) -> np.ndarray:
    """Brightness (ray, radius), with the rays going from north through east."""
    angle = 2 * math.pi * np.arange(rays)[:, None] / rays
    radius = np.linspace(0, reach, radii)
    points = [centre[0] + radius * np.cos(angle), centre[1] - radius * np.sin(angle)]
    return ndimage.map_coordinates(spline, points, prefilter=False, mode="nearest")


def _peak_positions(rays: np.ndarray) -> np.ndarray:
    """Where each ray peaks, as a fraction of its length, refined by a parabola."""
    last = rays.shape[1] - 1
    top = rays.argmax(1)
    offset = vertex(*np.take_along_axis(rays, top.clip(1, last - 1)[:, None] + [-1, 0, 1], 1).T)
    return (top + np.where((top > 0) & (top < last), offset, 0)) / last


def _widths(rays: np.ndarray) -> np.ndarray:
    """The full width at half maximum of each ray's peak, as a fraction of the ray's length."""
    index, top = np.arange(rays.shape[1]), rays.argmax(1)[:, None]
    excess = rays - rays.max(1, keepdims=True) / 2
    low = excess < 0
    inner = np.where(low & (index < top), index, 0).max(1, keepdims=True)
    outer = np.where(low & (index > top), index, index[-1]).min(1, keepdims=True)
    # The share of each step between those two samples that lies above half the maximum.
    lower, upper = np.sort([excess[:, :-1], excess[:, 1:]], axis=0)
    above = np.clip(upper / np.maximum(upper - lower, 1e-30), 0, 1)
    return (above * ((index[:-1] >= inner) & (index[:-1] < outer))).sum(1) / index[-1]
