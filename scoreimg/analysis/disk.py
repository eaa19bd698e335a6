"""A disk's geometry, radial profile and rings, measured on each sample in turn."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, optimize, signal

from scoreimg.parabola import vertex
from scoreimg.priors.rings import fit_ellipses, ring_averages
from scoreimg.sky import Sky

_PROMINENT = 3.0  # times the error of a ring's height over the gap beside it
_FAINTEST = 0.01  # of the peak: structure below it is not listed


class Geometry(NamedTuple):
    inclination_deg: float
    position_angle_deg: float
    """Of the major axis, East of North."""
    east_rad: float
    north_rad: float


def fit_geometry(
    image: np.ndarray, sky: Sky, given: Mapping[str, float], start: Geometry | None = None
) -> Geometry:
    """The ellipses along which the image is most nearly constant, with any `given` angles."""
    tensor = torch.from_numpy(image / np.abs(image).max()).double()[None, None]

    def geometry_of(ellipses: np.ndarray) -> Geometry:
        a, b, x, y = ellipses
        elongation = min(math.hypot(a, b), 0.98)
        half, middle = sky.field_rad / 2, sky.pixel_rad / 2
        return Geometry(
            math.degrees(math.acos(math.sqrt((1 - elongation) / (1 + elongation)))),
            math.degrees(math.atan2(b, a) / 2) % 180,
            middle - x * half,
            y * half - middle,
        )._replace(**given)

    def left_over(ellipses: np.ndarray) -> np.ndarray:
        return asymmetry(tensor[0, 0].numpy(), sky, geometry_of(ellipses)).ravel()

    first = _ellipses(start, sky) if start else fit_ellipses(tensor)[0].numpy()
    found = optimize.least_squares(
        left_over, first.clip(-0.99, 0.99), bounds=(-1, 1), xtol=1e-4, ftol=1e-4, max_nfev=12
    )
    return geometry_of(found.x)


def _ellipses(geometry: Geometry, sky: Sky) -> np.ndarray:
    """In the terms of priors/rings.py."""
    cos2 = math.cos(math.radians(geometry.inclination_deg)) ** 2
    turned = (1 - cos2) / (1 + cos2) * np.exp(2j * math.radians(geometry.position_angle_deg))
    half, middle = sky.field_rad / 2, sky.pixel_rad / 2
    x, y = (middle - geometry.east_rad) / half, (geometry.north_rad + middle) / half
    return np.array([turned.real, turned.imag, x, y])


def radial_profile(
    image: np.ndarray, sky: Sky, geometry: Geometry, radii: np.ndarray
) -> np.ndarray:
    """The mean of the image on the ellipse of each semi-major axis, in radians."""
    azimuth = np.linspace(0, 2 * np.pi, 2 * sky.size, endpoint=False)
    squashed = np.cos(azimuth) + 1j * np.sin(azimuth) * np.cos(np.radians(geometry.inclination_deg))
    place = np.outer(radii, squashed * np.exp(1j * np.radians(geometry.position_angle_deg)))
    pixels = sky.pixel_at(place.imag + geometry.east_rad, place.real + geometry.north_rad)
    return ndimage.map_coordinates(image.astype(float), pixels, mode="nearest").mean(1)


def asymmetry(image: np.ndarray, sky: Sky, geometry: Geometry) -> np.ndarray:
    """What is left of the image after its average along each ellipse."""
    tensor = torch.from_numpy(image).double()[None, None]
    ellipses = torch.from_numpy(_ellipses(geometry, sky))[None]
    return image - ring_averages(tensor, tensor, ellipses)[0, 0].numpy()


@dataclass(frozen=True)
class Feature:
    kind: str
    """Either ring or gap."""
    radius_rad: np.ndarray
    """In each sample."""
    width_rad: np.ndarray | None = None
    """Of a ring, halfway down to the higher of the gaps beside it."""


def rings_and_gaps(profiles: np.ndarray, radii: np.ndarray) -> list[Feature]:
    """The maxima that all the samples (sample, radius) agree on, and the minima inside them."""
    mean = profiles.mean(0)
    peaks, shape = signal.find_peaks(mean, prominence=_FAINTEST * mean.max())
    features, inner = [], 0
    for peak, left, right in zip(peaks, shape["left_bases"], shape["right_bases"], strict=True):
        height = profiles[:, peak] - profiles[:, max(left, right, key=mean.__getitem__)]
        if height.mean() < _PROMINENT * height.std(ddof=1):
            continue
        gap = inner + int(mean[inner:peak].argmin())
        if gap > inner:
            features.append(Feature("gap", _summit(-profiles, radii, gap)))
        widths = np.array([_width(each, peak, left, right) for each in profiles]) * radii[1]
        features.append(Feature("ring", _summit(profiles, radii, peak), widths))
        inner = peak
    return features


def _width(profile: np.ndarray, peak: int, left: int, right: int) -> float:
    """In steps, of the ring that the mean has at `peak`, between gaps at `left` and `right`."""
    floor = max(profile[left], profile[right])
    while (higher := peak - 1 + int(profile[peak - 1 : peak + 2].argmax())) != peak:
        if not left < (peak := higher) < right:
            return 0.0
    known = np.array([max(profile[peak] - floor, 1e-30)]), np.array([left]), np.array([right])
    return float(signal.peak_widths(profile, [peak], 0.5, known)[0][0])


def _summit(profiles: np.ndarray, radii: np.ndarray, peak: int) -> np.ndarray:
    """Each sample's highest point within the width that the mean's peak has at half height."""
    *_, left, right = signal.peak_widths(profiles.mean(0), [peak])
    low, high = max(1, math.floor(left[0])), min(len(radii) - 2, math.ceil(right[0]))
    top = low + profiles[:, low : high + 1].argmax(1)
    shift = vertex(*(profiles[np.arange(len(top)), top + step] for step in (-1, 0, 1)))
    return np.interp(top + shift.clip(-1, 1), np.arange(len(radii)), radii)
