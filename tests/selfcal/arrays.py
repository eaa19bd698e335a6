"""A small array with known gains, and the dense matrix of its gain terms."""

from dataclasses import replace

import numpy as np

from scoreimg.instrument.arrays import random_antennas, repeated, track, with_depth
from tests.truths import gaussian_source, with_noise


def coverage(antennas=12, hours=1.0, executions=1, noise=1e-4, longest_m=2500):
    rows = track(random_antennas(np.random.default_rng(0), longest_m, antennas), 1e-3, hours=hours)
    return with_depth(repeated(rows, executions), noise)


def two_blobs(rows):
    u, v = rows.u, rows.v
    return gaussian_source(u, v, 0.2, 40, 20, 40) + gaussian_source(u, v, 0.1, -90, -70, 25)


def antenna_errors(rows, rng, amplitude, phase, each_time=True):
    """Log gains that are independent for each antenna and, if asked, each time."""
    tick = np.unique(rows.time_mjd, return_inverse=True)[1] * each_time
    first, second = rows.stations[1]
    table = rng.normal(size=(tick.max() + 1, second.max() + 1, 2)) @ [amplitude, 1j * phase]
    return table[tick, first] + table[tick, second].conj()


def pinned(rows, log):
    """Less the mean scale and shift."""
    shift = np.stack([rows.u, rows.v], 1)
    return log - log.real.mean() - 1j * shift @ np.linalg.lstsq(shift, log.imag)[0]


def observed(rows, clean, rng):
    noisy = with_noise(rng, rows.u, rows.v, clean, rows.weight.sum() ** -0.5)
    return replace(rows, vis=noisy.vis, weight=noisy.weight)


def with_some_turned(rows, rng):
    """The same data, with half the baselines stored the other way round."""
    turned = rng.random(len(rows)) < 0.5
    sign = np.where(turned, -1, 1)
    return replace(
        rows,
        u=sign * rows.u,
        v=sign * rows.v,
        vis=np.where(turned, rows.vis.conj(), rows.vis),
        station1=np.where(turned, rows.station2, rows.station1),
        station2=np.where(turned, rows.station1, rows.station2),
    )
