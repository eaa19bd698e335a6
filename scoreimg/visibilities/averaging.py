"""Average the neighbouring channels that a field is too small to tell apart."""

from collections.abc import Iterable, Iterator

import numpy as np

from scoreimg.visibilities.table import Visibilities

_CELL_CYCLES = 0.01  # across the field: its edge errs by 1e-4 of the signal and 1% of the noise
_ROWS_A_YIELD = 500_000  # enough to outweigh the fixed cost of a Fourier transform


def averaged(chunks: Iterable[Visibilities], field_rad: float) -> Iterator[Visibilities]:
    """The same information about the field, in fewer rows and fewer chunks."""
    held: list[Visibilities] = []
    for chunk in chunks:
        held.append(_runs_averaged(chunk, _CELL_CYCLES / field_rad))
        if sum(map(len, held)) > _ROWS_A_YIELD:
            yield Visibilities.concatenate(held)
            held = []
    if held:
        yield Visibilities.concatenate(held)


def _runs_averaged(vis: Visibilities, cell: float) -> Visibilities:
    column, row = np.floor(vis.u * (1 / cell)), np.floor(vis.v * (1 / cell))
    starts = np.flatnonzero(np.r_[True, (column[1:] != column[:-1]) | (row[1:] != row[:-1])])
    if 2 * len(starts) > len(vis):
        return Visibilities(vis.u, vis.v, vis.vis, vis.weight)
    weight = np.add.reduceat(vis.weight, starts)
    u, v, mean = (np.add.reduceat(vis.weight * x, starts) / weight for x in (vis.u, vis.v, vis.vis))
    return Visibilities(u, v, mean, weight)
