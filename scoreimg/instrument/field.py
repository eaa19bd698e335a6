"""The patch of sky that is modelled: an image, and sources beyond its edge."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.constants import speed_of_light

from scoreimg.sky import Sky
from scoreimg.visibilities.table import Target, Visibilities
from scoreimg.visibilities.transform import predict_points

_FWHM_DISHES = 1.13  # λ/D, as the ALMA Technical Handbook gives it
LEAST_GAIN = 0.1


@dataclass(frozen=True, eq=False)
class Field:
    sky: Sky
    centre: Target = field(default_factory=Target)
    places: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    """Of the points outside the image, (point, 2): radians East and North of its centre."""
    fluxes: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Theirs, as the dishes see them."""

    @property
    def span_rad(self) -> float:
        """The width that averaging must not smear. The points are faint, and may smear a little."""
        return max(self.sky.field_rad, float(np.abs(self.places).max(initial=0)) / 2)

    def resembles(self, other: Self) -> bool:
        """Whether the two hold much the same sky."""
        width = self.sky.field_rad
        apart = math.hypot(*self.centre.offset_rad(other.centre))
        outside = math.isclose(self.fluxes.sum(), other.fluxes.sum(), rel_tol=0.3)
        return outside and apart < 0.1 * width and abs(other.sky.field_rad - width) < 0.2 * width

    def outside(self, rows: Visibilities) -> np.ndarray | float:
        """The visibilities of the points, about the image's centre."""
        return predict_points(self.places, self.fluxes, rows.u, rows.v) if len(self.fluxes) else 0.0

    def primary_beam(
        self, pointing: Target, dish_m: float | None, frequency_hz: float | None
    ) -> np.ndarray | float:
        """The dishes' gain on each pixel, or 1 where the data do not tell it."""
        if not (dish_m and frequency_hz):
            return 1.0
        fwhm = _FWHM_DISHES * speed_of_light / frequency_hz / dish_m
        east, north = pointing.offset_rad(self.centre)
        distance = np.hypot(self.sky.east_rad + east, self.sky.north_rad[:, None] + north)
        return np.maximum(16.0 ** -((distance / fwhm) ** 2), LEAST_GAIN).astype(np.float32)
