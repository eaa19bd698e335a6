"""Passes over all the data, which reduce them to what fits in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from scoreimg.instrument.field import EXACT_CYCLES, Field
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.noise import NoiseModel
from scoreimg.visibilities.averaging import merged, run_starts
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import observed

_ROWS_A_YIELD = 300_000  # enough to outweigh the fixed cost of a Fourier transform


def exact_rows(
    chunks: Iterable[Visibilities],
    field: Field,
    instrument: Instrument,
    image: np.ndarray | None,
    counts: Counter[str],
    watch: Callable[[Visibilities], None] | None = None,
) -> Iterator[Visibilities]:
    """All that the data say of the image's Fourier transform, with true weights.

    Outliers are judged against `image`. They, the wild weights and the rows go into `counts`,
    and what the image leaves goes to `watch`.
    """
    for rows in averaged(chunks, field, instrument.noise, counts):
        rows = instrument.calibrated(instrument.noise.weighed(rows))
        rows = instrument.of_image(replace(field, sources=()), rows)
        outside = field.outside(rows)
        seen = np.zeros(len(rows)) if image is None else observed(image, field.sky, rows)
        model = seen + outside
        if image is not None:
            trust = instrument.noise.trust(rows, model)
            rows = replace(rows, weight=rows.weight * trust)
            counts["outliers"] += int((trust < 1).sum())
        if watch:
            watch(replace(rows, vis=rows.vis - model))
        yield replace(rows, vis=rows.vis - outside)


def averaged(
    chunks: Iterable[Visibilities],
    field: Field,
    noise: NoiseModel,
    counts: Counter[str],
) -> Iterator[Visibilities]:
    """Mended rows about the field's centre, in large chunks, with close channels averaged."""
    held: list[Visibilities] = []
    for chunk in filter(len, chunks):
        counts.update(rows=len(chunk), wild_weights=int(noise.wild(chunk).sum()))
        rows = noise.mended(chunk.centred_on(field.centre))
        held.append(
            _runs_averaged(rows, run_starts(rows, EXACT_CYCLES / field.span_rad), noise, counts)
        )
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
