"""Observe an image with a real or an invented array."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from scoreimg.errors import ScoreimgError, reading
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import predict

_ALMA_LATITUDE = np.radians(-23.03)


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
    antennas: np.ndarray, wavelength_m: float, dec_deg: float = -30.0, hours: float = 2.0
) -> Visibilities:
    """The coverage, from ALMA's site, of a source followed through transit: one row for each
    baseline every four minutes, with equal weights and no signal yet.
    """
    first, second = np.triu_indices(len(antennas), 1)
    east, north, up = (antennas[second] - antennas[first]).T / wavelength_m
    meridian = up * np.cos(_ALMA_LATITUDE) - north * np.sin(_ALMA_LATITUDE)
    pole = up * np.sin(_ALMA_LATITUDE) + north * np.cos(_ALMA_LATITUDE)
    angle = np.radians(15 * hours) * np.linspace(-0.5, 0.5, round(15 * hours) + 1)[:, None]
    dec = np.radians(dec_deg)
    u = meridian * np.sin(angle) + east * np.cos(angle)
    v = (east * np.sin(angle) - meridian * np.cos(angle)) * np.sin(dec) + pole * np.cos(dec)
    return Visibilities(u.ravel(), v.ravel(), np.zeros(u.size, complex), np.ones(u.size))


def with_depth(vis: Visibilities, noise_jy: float) -> Visibilities:
    """Scale the weights so that `noise_jy` is the error of a point source's flux."""
    return replace(vis, weight=vis.weight / (vis.weight.sum() * noise_jy**2))


def observe(image: np.ndarray, sky: Sky, coverage: Visibilities, rng: Generator) -> Visibilities:
    """`coverage` with the visibilities of `image`, and noise that matches the weights."""
    clean = predict(image, sky, coverage.u, coverage.v)
    return replace(coverage, vis=clean + thermal_noise(coverage.weight, rng))


def thermal_noise(weight: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.standard_normal(2 * len(weight)).view(complex) / np.sqrt(weight)
