"""The coverage of a real or an invented array."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.constants import speed_of_light

from scoreimg.errors import ScoreimgError, reading
from scoreimg.visibilities.table import Resolution, Visibilities
from scoreimg.visibilities.target import Target

_ALMA_LATITUDE = np.radians(-23.03)
_STEP_S, _VISITS = 240.0, 2
_TRANSIT_MJD = 60_000.25
_CHANNEL_HZ = 15.625e6  # of ALMA's continuum windows


def random_antennas(
    rng: Generator, longest_baseline_m: float, count: int = 43, innermost: float = 0.02
) -> np.ndarray:
    """East, north and up, in metres, of an array that thins outwards as ALMA does."""
    radius = np.geomspace(innermost, 1, count)
    azimuth = 2.4 * np.arange(count) + rng.normal(0, 0.4, count)
    antennas = np.stack([radius * np.sin(azimuth), radius * np.cos(azimuth), 0 * radius], 1)
    extent = np.linalg.norm(antennas[:, None] - antennas, axis=-1).max()
    return antennas * (longest_baseline_m / extent)


def read_antennas(path: Path) -> np.ndarray:
    """East, north and up, in metres, from a CASA configuration in local coordinates."""
    with reading(path, "a CASA array configuration"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        if not any("coordsys=loc" in line.lower().replace(" ", "") for line in lines):
            raise ScoreimgError("needs the line '# coordsys=LOC', and local coordinates")
        antennas = np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2)
        if len(antennas) < 2 or not np.isfinite(antennas).all():
            raise ScoreimgError("needs two or more antennas, at finite positions")
        return antennas


def track(
    antennas: np.ndarray,
    wavelength_m: float,
    dec_deg: float = -30.0,
    hours: float = 2.0,
    step_s: float = _STEP_S,
    prefix: str = "A",
) -> Visibilities:
    """The coverage, from ALMA's site, of a source followed through transit: one row for each
    baseline at an instant every `step_s`, with equal weights and no signal yet.
    """
    first, second = np.triu_indices(len(antennas), 1)
    east, north, up = (antennas[second] - antennas[first]).T / wavelength_m
    meridian = up * np.cos(_ALMA_LATITUDE) - north * np.sin(_ALMA_LATITUDE)
    pole = up * np.sin(_ALMA_LATITUDE) + north * np.cos(_ALMA_LATITUDE)
    angle = (
        np.radians(15 * hours) * np.linspace(-0.5, 0.5, round(3600 / step_s * hours) + 1)[:, None]
    )
    dec = np.radians(dec_deg)
    u = meridian * np.sin(angle) + east * np.cos(angle)
    v = (east * np.sin(angle) - meridian * np.cos(angle)) * np.sin(dec) + pole * np.cos(dec)
    w = (meridian * np.cos(angle) - east * np.sin(angle)) * np.cos(dec) + pole * np.sin(dec)
    names = np.array([f"{prefix}{number:02}" for number in range(1, 1 + len(antennas))])
    return Visibilities(
        u.ravel(),
        v.ravel(),
        np.zeros(u.size, complex),
        np.ones(u.size),
        np.full(u.size, speed_of_light / wavelength_m),
        (_TRANSIT_MJD + angle / (2 * np.pi)).repeat(len(first)),
        np.tile(names[first], len(angle)),
        np.tile(names[second], len(angle)),
        w=w.ravel(),
        resolutions={0: Resolution()},
    )


def mosaic(
    antennas: np.ndarray, wavelength_m: float, dec_deg: float, hours: float, count: int, aca: bool
) -> Visibilities:
    """A `track` of 12 m dishes that visits `count` pointings in turn, a hexagonal grid at Nyquist's
    spacing. `aca` adds 7 m dishes, which cover the same area a week later.
    """
    spacing = 0.511 * wavelength_m / 12
    arrays = [(antennas, 12.0, count, "A")]
    if aca:
        compact = random_antennas(np.random.default_rng(0), 49, 10, 0.3)
        arrays.append((compact, 7.0, math.ceil(count * (7 / 12) ** 2), "CM"))
    centre, parts = Target("", 180.0, dec_deg), []
    for week, (places, dish_m, pointings, prefix) in enumerate(arrays):
        step_s = min(_STEP_S, 3600 * hours / (_VISITS * pointings))
        vis = track(places, wavelength_m, dec_deg, hours, step_s, prefix)
        vis = vis[vis.baseline * wavelength_m > dish_m]  # Closer dishes would shadow each other.
        aims = [centre.moved(*x) for x in _hexagonal(pointings) * (spacing * 12 / dish_m)]
        assert vis.time_mjd is not None
        visit = np.unique(vis.time_mjd, return_inverse=True)[1] % pointings
        parts.append(
            replace(
                vis,
                weight=vis.weight * ((dish_m / 12) ** 4 / len(vis)),
                time_mjd=vis.time_mjd + 7 * week,
                target=centre,
                telescope="ALMA",
                dish_m=dish_m,
                pointings_deg=np.array([complex(x.ra_deg, x.dec_deg) for x in aims])[visit],
            )
        )
    return Visibilities.concatenate(parts)


def _hexagonal(count: int) -> np.ndarray:
    """The places (count, 2) of a unit grid that are nearest its centre, about their middle."""
    steps = np.arange(-count, count + 1)
    places = np.add.outer(steps, steps * np.exp(1j * np.pi / 3)).ravel()
    places = places[np.lexsort([np.angle(places), np.abs(places).round(6)])[:count]]
    pairs = np.stack([places.real, places.imag], 1)
    return pairs - (pairs.min(0) + pairs.max(0)) / 2


def repeated(vis: Visibilities, executions: int) -> Visibilities:
    """A `track` that is run again on the following days."""
    day, rows = np.divmod(np.arange(executions * len(vis)), len(vis))
    assert vis.time_mjd is not None
    return replace(vis[rows], time_mjd=vis.time_mjd[rows] + day)


def in_channels(vis: Visibilities, count: int, bandwidth_hz: float | None = None) -> Visibilities:
    """A `track` with each row split into channels about its frequency."""
    rows, channel = np.divmod(np.arange(count * len(vis)), count)
    vis = vis[rows]
    assert vis.frequency_hz is not None and vis.w is not None
    step_hz = bandwidth_hz / count if bandwidth_hz else _CHANNEL_HZ
    stretch = 1 + (channel - (count - 1) / 2) * step_hz / vis.frequency_hz
    u, v, w, hz = (column * stretch for column in (vis.u, vis.v, vis.w, vis.frequency_hz))
    return replace(vis, u=u, v=v, w=w, frequency_hz=hz)


def with_depth(vis: Visibilities, noise_jy: float) -> Visibilities:
    """Scale the weights so that `noise_jy` is the error of a point source's flux."""
    return replace(vis, weight=vis.weight / (vis.weight.sum() * noise_jy**2))
