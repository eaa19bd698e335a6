"""Emission that is modelled beside the image."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from scoreimg.instrument.smearing import response
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities, fringe
from scoreimg.visibilities.transform import predict

UNKNOWNS = 4
"""Of each source: its flux, its place East and North, and its width."""


@dataclass(frozen=True, eq=False)
class Source:
    """A round Gaussian, convolved with a small image if it has one."""

    place: tuple[float, float]
    """Radians East and North of the data's phase centre."""
    flux_jy: float
    """As the dishes see it."""
    variance: float = 0.0
    """The Gaussian's, in square radians."""
    shape: np.ndarray | None = None
    """Sums to 1."""
    pixel_rad: float = 0.0
    sigmas: float = 0.0
    """Its signal over the noise."""
    point: bool = False
    """It has no width, and may lie within the image."""
    fixed: bool = False
    """A point that was asked for: its place is known, and its flux may be anything."""

    @property
    def found(self) -> bool:
        """Whether it is a point that nobody asked for."""
        return self.point and not self.fixed

    def visibilities(self, rows: Visibilities, about: tuple[float, float] = (0, 0)) -> np.ndarray:
        """With the phases of a centre that lies at `about`."""
        values = self.flux_jy * self.envelope(rows, about)
        if self.shape is None:
            return values
        return values * predict(self.shape, Sky(len(self.shape), self.pixel_rad), rows.u, rows.v)

    def envelope(self, rows: Visibilities, about: tuple[float, float] = (0, 0)) -> np.ndarray:
        """The visibilities of its Gaussian, for a flux of 1."""
        east, north = np.subtract(self.place, about)
        blur = np.exp(-2 * np.pi**2 * self.variance * (rows.u**2 + rows.v**2))
        place = np.array(self.place)
        if beams := rows.beams:
            blur *= beams.relative(*self.place)[rows.term]
            if beams.is_mosaic:  # Each pointing had its own phase centre.
                place = (place - beams.pointings)[rows.term].T
        return blur * fringe(rows.u * east + rows.v * north) * response(rows, *place)

    def changed(self, by: np.ndarray) -> Self:
        """By amounts of `slopes`."""
        place = self.place[0] + float(by[1]), self.place[1] + float(by[2])
        variance = 0.0 if self.point else max(0.0, self.variance + float(by[3]))
        return replace(
            self, place=place, flux_jy=self.flux_jy + by[0] * self.unit_jy, variance=variance
        )

    @property
    def unit_jy(self) -> float:
        """The flux that `slopes` are shares of."""
        return 1.0 if self.fixed else self.flux_jy

    @property
    def centroid(self) -> tuple[float, float]:
        if self.shape is None:
            return self.place
        sky = Sky(len(self.shape), self.pixel_rad)
        east, north = self.shape.sum(0) @ sky.east_rad, self.shape.sum(1) @ sky.north_rad
        return self.place[0] + float(east), self.place[1] + float(north)

    @cached_property
    def outline(self) -> np.ndarray:
        """Offsets (point, 2) from its place that span nearly all its flux."""
        if self.shape is None:
            return 2 * math.sqrt(self.variance) * np.array([[1, 1], [-1, -1]])
        image = self.shape.ravel()
        order = np.argsort(-image)
        held = order[: 1 + np.argmax(np.cumsum(image[order]) >= 0.98)]
        row, column = np.subtract(np.divmod(held, len(self.shape)), len(self.shape) // 2)
        return self.pixel_rad * np.stack([-column, row], 1)

    @property
    def radius_rad(self) -> float:
        """Of the square that holds it."""
        return float(np.abs(self.outline).max()) + math.sqrt(self.variance)


def slopes(rows: Visibilities) -> np.ndarray:
    """(row, unknown): how a source's visibilities change, as shares of themselves, with its flux
    as a share, with its place in radians, and with its variance.
    """
    u, v = 2 * np.pi * rows.u, 2 * np.pi * rows.v
    return np.stack([np.ones(len(u)), 1j * u, 1j * v, -(u**2 + v**2) / 2], 1)


def widths(depth: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The prior's, for each unknown: as much as changes the source wholly.

    `depth` is each row's weight times the source's squared amplitude.
    """
    return np.sqrt(depth.sum() / (depth @ np.abs(slopes) ** 2 + 1e-300))
