"""The patch of sky that is modelled: an image, and sources beyond its edge."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from scoreimg.instrument.smearing import response
from scoreimg.instrument.source import Source
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities, fringe, rows_over
from scoreimg.visibilities.target import Target

EXACT_CYCLES = 0.01
"""A cell across the field: its edge errs by 1e-4 of the signal and 1% of the noise."""
_LOST_SIGMAS = 0.3  # of a source's signal, to averaging


@dataclass(frozen=True, eq=False)
class Field:
    sky: Sky
    centre: Target = field(default_factory=Target)
    offset: tuple[float, float] = (0.0, 0.0)
    """Of the centre, in radians East and North of the data's phase centre."""
    sources: tuple[Source, ...] = ()

    @property
    def span_rad(self) -> float:
        """The width that averaging must not smear. A faint source may smear more than that."""
        spans = [self.sky.field_rad]
        for source in self.sources:
            cycles = math.sqrt(6 * _LOST_SIGMAS / max(source.sigmas, 1)) / math.pi
            spans.append(math.dist(source.place, self.offset) * EXACT_CYCLES / cycles)
        return max(spans)

    def resembles(self, other: Self) -> bool:
        """Whether the two hold much the same sky."""
        width, apart = self.sky.field_rad, math.dist(self.offset, other.offset)
        fluxes = (sum(source.flux_jy for source in each.sources) for each in (self, other))
        outside = math.isclose(*fluxes, rel_tol=0.3)
        return outside and apart < 0.1 * width and abs(other.sky.field_rad - width) < 0.2 * width

    def has_grid_of(self, other: Self) -> bool:
        return (self.sky, self.offset) == (other.sky, other.offset)

    def holds(self, place: tuple[float, float], margin_rad: float = 0.0) -> bool:
        return np.abs(np.subtract(place, self.offset)).max() <= self.sky.field_rad / 2 - margin_rad

    def response(self, rows: Visibilities) -> np.ndarray | float:
        """What smearing and the sky's curvature make of the image's transform."""
        return 1.0 if rows.in_mosaic else response(rows, *self.offset)

    def about_phase_centre(self, rows: Visibilities) -> Visibilities:
        """Rows that measure the image's transform, in the form that sources are fitted to."""
        turn = fringe(rows.u * self.offset[0] + rows.v * self.offset[1])
        return rows_over(rows, 1 / (turn * self.response(rows)))

    def seen(self, source: Source, rows: Visibilities) -> np.ndarray:
        """A source's visibilities, as a term to add to the image's transform."""
        return source.visibilities(rows, self.offset) / self.response(rows)

    def outside(self, rows: Visibilities) -> np.ndarray | float:
        return sum((self.seen(source, rows) for source in self.sources), 0.0)
