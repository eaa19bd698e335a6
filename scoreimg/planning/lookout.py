"""Watch the whole primary beam for what the model leaves of all the data."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from scoreimg.instrument.field import Field
from scoreimg.planning.observation import PREVIEW_ROWS
from scoreimg.planning.search import Box, Peak, search
from scoreimg.planning.sources import MOST_SOURCES, box_of, found_at, refitted
from scoreimg.planning.survey import Scope
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.solver import Systems
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import observed

_MOST_CELLS = 1536  # from the middle of the uv plane to its edge
_GRIDDED_SHARE = 0.4  # of the reach: sources beyond are dimmed, or folded inwards
_WORTH_A_PASS = 100.0  # in χ²


class Outlook(NamedTuple):
    extreme: Peak
    """The residual's, beyond the image."""
    better: Field | None
    """With the sources that were missed, if any were."""


class Lookout:
    """Keeps residuals about the image's centre: as they come or, once they are many, gridded."""

    def __init__(self, field: Field, scope: Scope, image: np.ndarray | None) -> None:
        """`image` is what the residuals are left by."""
        self._field, self._scope = field, scope
        self._image = np.zeros((field.sky.size,) * 2) if image is None else image
        self._held: list[Visibilities] = []
        self._cell = 1 / max(2.5 * _GRIDDED_SHARE * scope.reach, 4 * field.sky.field_rad)
        self._cells = min(_MOST_CELLS, math.ceil(1 / (2 * scope.pixel * self._cell)))
        self._sums: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, left: Visibilities) -> None:
        self._held.append(left)
        if self._sums or sum(map(len, self._held)) > PREVIEW_ROWS:
            while self._held:
                self._grid(self._held.pop())

    def outlook(self, quadratic: Quadratic, peak_jy: float) -> Outlook:
        """`quadratic` is of the same rows, and lets the image take up all that it can."""
        field, scope, left = self._field, self._scope, self._rows()
        systems = Systems(quadratic, torch.device("cpu"), torch.float64)
        system = systems.at(min((peak_jy / 3) ** 2, 1e11 / systems.largest), math.inf)
        pull = system.s * (quadratic.b - quadratic.hessian(torch.from_numpy(self._image)))
        step = system.solve(pull[None], 20, 1e-3)[0].numpy()
        left = replace(left, vis=left.vis - observed(step, field.sky, left))
        left = field.about_phase_centre(left)
        sources, fitted = refitted(field.sources, left, scope.pixel)
        known = [Box(field.offset, field.sky.field_rad / 2)]
        known += [box_of(source, scope.pixel) for source in sources]
        reach = scope.reach * (_GRIDDED_SHARE if self._sums else 1)
        seen = search(fitted, scope.pixel, Box((0, 0), reach), known)
        found = found_at(seen.peaks, fitted, scope.pixel)[0][: MOST_SOURCES - len(sources)]
        missed = found or left.power - fitted.power > _WORTH_A_PASS
        return Outlook(seen.extreme, replace(field, sources=(*sources, *found)) if missed else None)

    def _grid(self, rows: Visibilities) -> None:
        """On half the plane, as the sky is real."""
        cells, sign = self._cells, np.copysign(1 / self._cell, rows.u)
        shape = cells + 1, 2 * cells + 1
        self._sums = self._sums or (np.zeros(shape, "c8").ravel(), np.zeros(shape, "f4").ravel())
        u, v = np.rint(rows.u * sign), np.rint(rows.v * sign)
        kept = np.flatnonzero(np.maximum(u, np.abs(v)) <= cells)
        index = (u * shape[1] + v + cells)[kept].astype(int)
        values = rows.weight * np.where(sign < 0, rows.vis.conj(), rows.vis)
        for sums, added in zip(self._sums, (values, rows.weight), strict=True):
            np.add.at(sums, index, added[kept].astype(sums.dtype))

    def _rows(self) -> Visibilities:
        if not self._sums:
            return Visibilities.concatenate(self._held)
        index = np.flatnonzero(self._sums[1])
        (u, v), weight = np.divmod(index, 2 * self._cells + 1), self._sums[1][index].astype(float)
        places = self._cell * u, self._cell * (v - self._cells)
        return Visibilities(*places, self._sums[0][index] / weight, weight)
