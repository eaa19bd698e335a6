"""Average any number of rows into a table that is small enough to solve for gains with."""

import numpy as np

from scoreimg.instrument.field import EXACT_CYCLES, Field
from scoreimg.instrument.schedule import Schedule
from scoreimg.posterior.quadratic import band_count, bands_of
from scoreimg.visibilities.averaging import merged
from scoreimg.visibilities.table import Visibilities

MOST_ROWS = 400_000
_WIDEST_CYCLES = 0.5


class Condenser:
    """By baseline, window, interval and cell of the uv plane.

    The cells double from band to band, and grow until the rows are few enough.
    """

    def __init__(self, field: Field, schedule: Schedule) -> None:
        self._field, self._schedule, self._cycles = field, schedule, EXACT_CYCLES
        self._held: list[Visibilities] = []
        self._moments = np.zeros((2, band_count(field.sky)))

    def add(self, rows: Visibilities) -> Visibilities:
        """Returns the rows as they came."""
        self._moments += self._moments_of(rows)
        self._held.append(self._binned(rows))
        # Half as many again are let in between the sorts.
        if sum(map(len, self._held)) > 1.5 * max(MOST_ROWS, len(self._held[0])):
            self._shrink()
        return rows

    def table(self) -> Visibilities:
        self._shrink()
        return self._held[0]

    def smearing(self) -> np.ndarray:
        """By band: the share of a signal at the field's edge that averaging has cost."""
        weight, squares = self._moments
        spread = (squares - self._moments_of(self.table())[1]) / (weight + 1e-300)
        return (np.pi * self._field.sky.field_rad) ** 2 * spread.clip(0) / 2

    def _shrink(self) -> None:
        if len(self._held) > 1:
            self._held = [self._binned(Visibilities.concatenate(self._held))]
        while len(self._held[0]) > MOST_ROWS and self._cycles < _WIDEST_CYCLES / 4:
            self._cycles *= 2
            self._held = [self._binned(self._held[0])]

    def _binned(self, rows: Visibilities) -> Visibilities:
        band = bands_of(rows, self._field.sky)
        cell = np.minimum(self._cycles * 2.0**band, _WIDEST_CYCLES) / self._field.span_rad
        places = np.floor(rows.u / cell), np.floor(rows.v / cell)
        keys = [*places, band, rows.windows, self._schedule.intervals(rows), *rows.stations[1]]
        keys += [] if rows.term is None else [rows.term]
        order = np.lexsort(keys)
        new = np.any([np.diff(key[order], prepend=np.nan) != 0 for key in keys], 0)
        return merged(rows[order], np.flatnonzero(new))

    def _moments_of(self, rows: Visibilities) -> np.ndarray:
        band, count = bands_of(rows, self._field.sky), band_count(self._field.sky)
        return np.array([np.bincount(band, rows.weight * rows.baseline**n, count) for n in (0, 2)])
