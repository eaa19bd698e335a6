"""Passes over all the data, which reduce them to what fits in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.noise import NoiseModel
from scoreimg.instrument.schedule import Schedule
from scoreimg.visibilities.averaging import merged, run_starts
from scoreimg.visibilities.table import Visibilities

EXACT_CYCLES = 0.01
"""A cell across the field: its edge errs by 1e-4 of the signal and 1% of the noise."""
_CONDENSED_CYCLES = 0.05
_CONDENSED_ROWS = 500_000
_ROWS_A_YIELD = 300_000  # enough to outweigh the fixed cost of a Fourier transform


def exact_rows(
    chunks: Iterable[Visibilities],
    field: Field,
    instrument: Instrument,
    image: np.ndarray | None,
    counts: Counter[str],
) -> Iterator[Visibilities]:
    """All that the data say of the image's Fourier transform, with true weights.

    Outliers are judged against `image`. They, the wild weights and the rows go into `counts`.
    """
    for rows in averaged(chunks, field, instrument.noise, EXACT_CYCLES, counts):
        rows = instrument.calibrated(instrument.noise.weighed(rows))
        if image is not None:
            trust = instrument.noise.trust(rows, instrument.ideal(field, image, rows))
            rows = replace(rows, weight=rows.weight * trust)
            counts["outliers"] += int((trust < 1).sum())
        yield instrument.of_image(field, rows)


def condensed(
    chunks: Iterable[Visibilities], field: Field, noise: NoiseModel, schedule: Schedule
) -> Visibilities:
    """Mended rows, averaged by baseline, window, interval and cell of the uv plane.

    The cells grow until the rows are few enough to solve for gains with.
    """
    cell, held = _CONDENSED_CYCLES / field.span_rad, []
    for rows in averaged(chunks, field, noise, _CONDENSED_CYCLES, Counter()):
        held.append(_binned(rows, schedule, cell))
        while sum(map(len, held)) > _CONDENSED_ROWS and cell * field.span_rad < 1:
            cell *= 2
            held = [_binned(Visibilities.concatenate(held), schedule, cell)]
    return _binned(Visibilities.concatenate(held), schedule, cell)


def averaged(
    chunks: Iterable[Visibilities],
    field: Field,
    noise: NoiseModel,
    cycles: float,
    counts: Counter[str],
) -> Iterator[Visibilities]:
    """Mended rows about the field's centre, in large chunks, with close channels averaged."""
    held: list[Visibilities] = []
    for chunk in chunks:
        counts.update(rows=len(chunk), wild_weights=int(noise.wild(chunk).sum()))
        rows = noise.mended(chunk.centred_on(field.centre))
        held.append(_runs_averaged(rows, run_starts(rows, cycles / field.span_rad), noise, counts))
        if sum(map(len, held)) > _ROWS_A_YIELD:
            yield Visibilities.concatenate(held)
            held = []
    if held:
        yield Visibilities.concatenate(held)


def _runs_averaged(
    rows: Visibilities, starts: np.ndarray, noise: NoiseModel, counts: Counter[str]
) -> Visibilities:
    """A channel that stands out from its run is down-weighted first, as the mean would hide it."""
    if 2 * len(starts) > len(rows):
        return rows
    means, lengths = merged(rows, starts), np.diff(starts, append=len(rows))
    weighed = replace(rows, weight=rows.weight / noise.variance(means).repeat(lengths))
    trust = np.ones(len(rows))
    # An outlier drags the mean, and so casts doubt on its whole run until it is out of it.
    for _ in range(3):
        before, trust = trust, noise.trust(weighed, means.vis.repeat(lengths))
        if np.array_equal(trust, before):
            break
        means = merged(replace(rows, weight=rows.weight * trust), starts)
    counts["outliers"] += int((trust < 1).sum())
    return means


def _binned(rows: Visibilities, schedule: Schedule, cell: float) -> Visibilities:
    keys = [np.floor(rows.u / cell), np.floor(rows.v / cell), rows.windows]
    keys += [schedule.intervals(rows), *rows.stations[1]]
    order = np.lexsort(keys)
    new = np.any([np.diff(key[order], prepend=np.nan) != 0 for key in keys], 0)
    return merged(rows[order], np.flatnonzero(new))
