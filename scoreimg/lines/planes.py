"""The line's visibilities, by channel. They are kept on disk, so that memory stays flat."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from tempfile import TemporaryFile

import h5py
import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.lines.windows import Axis, Spectra, at_frequency
from scoreimg.planning.screening import glaring
from scoreimg.visibilities.table import Visibilities

_ROWS_A_BLOCK = 4096


class Planes:
    """Spectra on one axis, less their continuum.

    That is a model, and then the mean of what it leaves in each spectrum's free channels.
    So the line is spared the continuum's faint sources and calibration errors.
    """

    def __init__(
        self,
        spectra: Iterable[Spectra],
        axis: Axis,
        modelled: Callable[[Spectra], tuple[Visibilities, np.ndarray]],
        trust: Callable[[Visibilities], np.ndarray],
    ) -> None:
        """`modelled` gives the calibrated rows, and the continuum's visibilities for them.
        `trust` scales the rows' weights in that mean: by 0 in a line, and by less than 1 in a
        noisy channel.
        """
        self.axis, self._scratch = axis, TemporaryFile()  # noqa: SIM115
        file = h5py.File(self._scratch, "w")
        layout = {"maxshape": (None, axis.length), "chunks": (_ROWS_A_BLOCK, 1)}
        self._means, self._weights = (
            file.create_dataset(kind, (0, axis.length), kind, **layout) for kind in ("c8", "f4")
        )
        heads, columns, held = [], [], []
        for each in spectra:
            rows, model = modelled(each)
            left = rows.vis - model
            heads.append(replace(each.heads, time_mjd=None, station1=None, station2=None))
            free = each.means(left, rows.weight * trust(rows))
            columns.append([*free, each.means(model, rows.weight)[0]])
            held.append(_rebinned(each, left, rows.weight, axis))
            if sum(len(x[0]) for x in held) > _ROWS_A_BLOCK:
                self._append(held)
        self._append(held)
        self.heads = Visibilities.concatenate(heads)
        """A row for each spectrum."""
        self._offset, self.free_weight, self.continuum = map(
            np.concatenate, zip(*columns, strict=True)
        )
        self.weight = np.array([self._weights[:, c].sum(dtype=float) for c in range(axis.length)])
        """Of each channel."""
        if not self.weight.any():
            raise ScoreimgError("no data lie at the chosen velocities")

    def column(self, channel: int, with_offsets: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Its visibilities and their weights, which are zero where there are none.

        `with_offsets` leaves in what the model of the continuum missed.
        """
        weight, offset = self._weights[:, channel].astype(float), self._offset * (not with_offsets)
        return (self._means[:, channel] - offset) * (weight > 0), weight

    def rows(self, channel: int, vis: np.ndarray, weight: np.ndarray) -> Visibilities:
        rows = at_frequency(replace(self.heads, vis=vis, weight=weight), self.axis.hz[channel])
        rows = rows[weight > 0]
        return rows[~glaring(rows)]

    def _append(self, held: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for table, parts in zip(
            (self._means, self._weights), zip(*held, strict=True), strict=False
        ):
            block = np.concatenate(parts)
            table.resize(len(table) + len(block), 0)
            table[-len(block) :] = block
        held.clear()


def _rebinned(
    spectra: Spectra, values: np.ndarray, weight: np.ndarray, axis: Axis
) -> tuple[np.ndarray, np.ndarray]:
    """The means (spectrum, channel) and their weights. Each row is shared between the channels that
    it overlaps, which keeps a line's flux and its velocity.
    """
    width = min(1.0, spectra.window.step_hz / axis.step_hz)
    start = axis.place(spectra.hz) + (1 - width) / 2
    channel = np.floor(start).astype(int)
    share = ((channel + 1 - start) / width).clip(max=1).round(2)

    def table(amounts: np.ndarray, power: int = 1) -> np.ndarray:
        below, above = amounts * share**power, amounts * (1 - share) ** power
        return spectra.table(below, channel, axis.length) + spectra.table(
            above, channel + 1, axis.length
        )

    total, covered = table(weight) + 1e-300, table(np.full(len(weight), width))
    # A sliver of a neighbour says little of a channel.
    return table(weight * values) / total, (covered > 0.4) * total**2 / (table(weight, 2) + 1e-300)
