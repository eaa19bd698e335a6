"""Simulated observations, with their truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.files import Result
from scoreimg.options.simulation import ArrayOptions, SimulationOptions
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.priors.disks import visible_disk
from scoreimg.products.fits import image_hdu
from scoreimg.sky import Sky
from scoreimg.visibilities.model_image import read_model_image
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.read import read
from scoreimg.visibilities.simulate import (
    observe,
    random_antennas,
    read_antennas,
    track,
    with_depth,
)
from scoreimg.visibilities.table import Visibilities

_DEFAULT_FLUX_JY, _DEFAULT_NOISE_JY = 0.1, 20e-6


@dataclass(frozen=True, eq=False)
class Simulation(Result):
    FILES = ("visibilities.npz", "truth.fits")

    truth: np.ndarray
    """In Jy/pixel."""
    sky: Sky
    vis: Visibilities

    def write(self, scratch: Path) -> None:
        write_npz(scratch / "visibilities.npz", self.vis)
        image_hdu(self.truth, self.sky, self.vis.target).writeto(scratch / "truth.fits")


def simulate(**options: Any) -> Simulation:
    """Observe a FITS image or a random disk. `options` are those of `SimulationOptions`."""
    settings = SimulationOptions.of(**options)
    rng = np.random.default_rng(settings.seed)
    coverage = coverage_of(settings)
    if settings.image:
        truth, pixel = read_model_image(settings.image, settings.pixel)
        flux = settings.flux
    else:
        truth = visible_disk(rng, settings.size)
        pixel, flux = settings.pixel or coarsest_pixel(coverage), settings.flux or _DEFAULT_FLUX_JY
    if flux:
        if truth.sum() <= 0:
            raise ScoreimgError(f"{settings.image}: has no flux to scale to --flux")
        truth = truth * (flux / truth.sum())
    # An npz file has no phase centre, so the truth sits at (0°, 0°), as its images will.
    sky = Sky(len(truth), pixel)
    return Simulation(truth, sky, observe(truth, sky, coverage, rng))


def coverage_of(settings: ArrayOptions) -> Visibilities:
    """The baselines and weights of the observation."""
    if settings.like:
        vis = read(settings.like)
        vis = Visibilities(vis.u, vis.v, vis.vis, vis.weight)
        return with_depth(vis, settings.noise) if settings.noise else vis
    if settings.array:
        antennas = read_antennas(settings.array)
    else:
        antennas = random_antennas(np.random.default_rng(0), settings.longest_baseline)
    vis = track(antennas, settings.wavelength, settings.declination, settings.hours)
    return with_depth(vis, settings.noise or _DEFAULT_NOISE_JY)
