"""Simulated observations, with their truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.files import check_writable, staged
from scoreimg.options.imaging import SimulationOptions
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.priors.disks import random_disk
from scoreimg.products.fits import image_hdu
from scoreimg.sky import Sky
from scoreimg.visibilities.model_image import read_model_image
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.read import read
from scoreimg.visibilities.simulate import observe, random_antennas, read_antennas, track
from scoreimg.visibilities.table import Visibilities

FILES = ("visibilities.npz", "truth.fits")
_DEFAULT_FLUX_JY, _DEFAULT_NOISE_JY = 0.1, 20e-6


@dataclass(frozen=True, eq=False)
class Simulation:
    truth: np.ndarray
    """In Jy/pixel."""
    sky: Sky
    vis: Visibilities

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        check_writable(Path(folder), FILES, overwrite)
        with staged(Path(folder)) as scratch:
            self.write(scratch)

    def write(self, scratch: Path) -> None:
        """Write the files of FILES, with no check of what is there."""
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
        while not (truth := random_disk(rng, settings.size)).any():
            pass
        pixel, flux = settings.pixel or coarsest_pixel(coverage), settings.flux or _DEFAULT_FLUX_JY
    if flux:
        if truth.sum() <= 0:
            raise ScoreimgError(f"{settings.image}: has no flux to scale to --flux")
        truth = truth * (flux / truth.sum())
    # An npz file has no phase centre, so the truth sits at (0°, 0°), as its images will.
    sky = Sky(len(truth), pixel)
    noise = settings.noise or (None if settings.like else _DEFAULT_NOISE_JY)
    return Simulation(truth, sky, observe(truth, sky, coverage, rng, noise))


def coverage_of(settings: SimulationOptions) -> Visibilities:
    if settings.like:
        vis = read(settings.like)
        return Visibilities(vis.u, vis.v, vis.vis, vis.weight)
    if settings.array:
        antennas = read_antennas(settings.array)
    else:
        antennas = random_antennas(np.random.default_rng(0), settings.longest_baseline)
    return track(antennas, settings.wavelength, settings.declination, settings.hours)
