"""Sources to validate on, among them the paper's three, and observations of them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import erfc

from scoreimg.sky import UAS, Sky
from scoreimg.visibilities.table import DAY_S, Visibilities
from scoreimg.vlbi.scans import NIGHT_GAP_DAYS, SCAN_GAP_S, columns, runs, split_by

Source = Callable[[np.ndarray, float], np.ndarray]
"""Brightness, given positions as north + i·east in µas, and days since the first observation."""

_FWHM = math.sqrt(8 * math.log(2))


def disk(position: np.ndarray, day: float) -> np.ndarray:
    """50 µas across, with a blurred edge."""
    return erfc((np.abs(position) - 25) / 5)


def crescent(position: np.ndarray, day: float) -> np.ndarray:
    """30 µas across and 12 µas wide. Its bright side starts in the west and turns 120° a week."""
    bright_side = math.radians(-90 + 120 * day / 7)
    ring = np.exp(-0.5 * ((np.abs(position) - 15) * _FWHM / 12) ** 2)
    return ring * (1 + 0.6 * np.cos(np.angle(position) - bright_side))


def thin_ring(position: np.ndarray, day: float, lopsided: float = 0.0) -> np.ndarray:
    """42 µas across and 6 µas wide. A lopsided one is brightest in the south."""
    ring = np.exp(-0.5 * ((np.abs(position) - 21) * _FWHM / 6) ** 2)
    return ring * (1 - lopsided * np.cos(np.angle(position)))


def double(position: np.ndarray, day: float) -> np.ndarray:
    """Two Gaussians of 20 µas that circle each other, and close from 50 to 36 µas in a week."""
    offset = (25 - day) * np.exp(1j * math.radians(60 + 45 * day / 7))
    first, second = (
        np.exp(-0.5 * np.abs((position - at) * _FWHM / 20) ** 2) for at in (offset, -offset)
    )
    return first + 0.7 * second


def draw(source: Source, sky: Sky, day: float, flux_jy: float) -> np.ndarray:
    image = source(np.add.outer(sky.north_rad, 1j * sky.east_rad) / UAS, day)
    return image * (flux_jy / image.sum())


def observe(
    source: Source, like: Visibilities, rng: np.random.Generator, flux_jy: float = 0.6
) -> Visibilities:
    """The source at the times and baselines of `like`, with the noise that its weights state."""
    sky, time_mjd = Sky(96, 1.5 * UAS), columns(like)[0]
    vis = rng.normal(size=(len(like), 2)) @ np.array([1, 1j]) / np.sqrt(like.weight)
    for rows in split_by(time_mjd):
        image = draw(source, sky, time_mjd[rows[0]] - time_mjd.min(), flux_jy)
        north = np.exp(2j * math.pi * np.outer(like.v[rows], sky.north_rad))
        east = np.exp(2j * math.pi * np.outer(like.u[rows], sky.east_rad))
        vis[rows] += (north @ image * east).sum(1)
    return replace(like, vis=vis)


def miscalibrated(
    vis: Visibilities, rng: np.random.Generator, amplitude: float = 0.1
) -> Visibilities:
    """Every station gets any phase in each scan, and amplitude errors by scan and by night."""
    time_mjd, _, stations = columns(vis)
    gain = np.ones(len(vis), complex)
    for gap in (SCAN_GAP_S / DAY_S, NIGHT_GAP_DAYS):
        run = runs(time_mjd, gap)
        shape = run.max() + 1, stations.max() + 1
        gains = np.exp(rng.normal(0, amplitude, shape) + 2j * math.pi * rng.random(shape))
        gain *= gains[run, stations[0]] * gains[run, stations[1]].conj()
    return replace(vis, vis=vis.vis * gain, weight=vis.weight / np.abs(gain) ** 2)
