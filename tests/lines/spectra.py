"""Spectra of Gaussian sources, by direct sums."""

import numpy as np

from scoreimg import Visibilities
from scoreimg.visibilities.table import Spectral
from tests.truths import annulus, gaussian_source

REST_HZ, NOISE = 230e9, 1e-4
GRID = {"size": 32, "pixel": "40mas", "east": "0mas", "north": "0mas"}


def profile(kms, flux=0.01, width=0.6):
    return flux * np.exp(-0.5 * (kms / width) ** 2)


def observed(
    channels=16, line=0.01, continuum=0.0, hanning=False, step=0.5, shift=0.0, seed=0, count=1500
):
    """A line about 0 km/s that moves 150 mas East for each km/s. Each channel's noise is NOISE."""
    rng = np.random.default_rng(seed)
    kms = step * (np.arange(channels) - (channels - 1) / 2) + shift
    hz = np.broadcast_to(REST_HZ * (1 - kms / 299_792.458), (count, channels))
    u, v = (x[:, None] * hz / REST_HZ for x in annulus(rng, count, 5e4, 3e6))
    sky = gaussian_source(u, v, profile(kms, line), 150 * kms * (line > 0), 0, 60)
    sky = sky + gaussian_source(u, v, continuum, 0, 0, 60)
    noise = rng.normal(size=(count, channels + 2, 2)) @ [1, 1j]
    noise = (
        (noise[:, 2:] + 2 * noise[:, 1:-1] + noise[:, :-2]) / 6**0.5 if hanning else noise[:, 2:]
    )
    vis, weight = sky + noise * NOISE * count**0.5, np.full(u.size, NOISE**-2 / count)
    spectral = {0: Spectral("LSRK", (REST_HZ,))}
    return Visibilities(u.ravel(), v.ravel(), vis.ravel(), weight, hz.ravel(), spectral=spectral)
