"""Observations with calibration errors, and how a posterior of one is scored.

The errors are drawn here, not by `simulate`, and keep their overall scale and shift. The truth is
moved and scaled by those before it is compared.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import fft, ndimage

import scoreimg
from scoreimg.analysis.coverage import Ranks, measure
from scoreimg.products.posterior import Posterior
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import predict

DRIFT_MINUTES = 15
ERRORS = ((20, 0.05), (45, 0.1))  # of each antenna: degrees, and a share of the amplitude


def disks_from_arguments(description: str, parts: Sequence[str] = ()) -> argparse.Namespace:
    """Seeds from 100 to 199 are for development."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--first", type=int, default=1000)
    parser.add_argument("--disks", type=int, default=20)
    given = parser.parse_args()
    given.seeds = range(given.first, given.first + given.disks)
    return given


@dataclass(frozen=True)
class Trial:
    truth: np.ndarray
    sky: Sky
    vis: Visibilities

    @classmethod
    def of(cls, seed: int, size: int = 128, **options: object) -> Trial:
        made = scoreimg.simulate(seed=seed, size=size, **options)
        return cls(made.truth, made.sky, made.vis)

    def plus(self, image: np.ndarray) -> Trial:
        added = predict(image, self.sky, self.vis.u, self.vis.v)
        return Trial(self.truth + image, self.sky, replace(self.vis, vis=self.vis.vis + added))

    def with_gains(self, log: np.ndarray) -> Trial:
        """The same noise, on a signal whose rows have these log gains."""
        vis, sky = self.vis, self.sky
        signal = predict(self.truth, sky, vis.u, vis.v)
        east, north = np.linalg.lstsq(2 * np.pi * np.stack([vis.u, vis.v], 1), log.imag)[0]
        truth = np.exp(log.real.mean()) * moved(self.truth, north, -east, sky)
        return Trial(truth, sky, replace(vis, vis=vis.vis + signal * np.expm1(log)))

    def with_antenna_errors(self, seed: int, degrees: float, amplitude: float) -> Trial:
        """Half of each antenna's variance is constant, and half drifts."""
        rng, (names, (first, second)) = np.random.default_rng([seed, 1]), self.vis.stations
        days, tick = np.unique(self.vis.time_mjd, return_inverse=True)
        covariance = (1 + np.exp(-1440 * np.abs(days[:, None] - days) / DRIFT_MINUTES)) / 2
        white = rng.normal(size=(len(days), len(names), 2)) @ [amplitude, 1j * np.radians(degrees)]
        log = np.linalg.cholesky(covariance) @ white
        return self.with_gains(log[tick, first] + log[tick, second].conj())

    def imaged(self, paths: Sequence[Path] = (), **options: object) -> Posterior:
        """With the truth's pixel and size. All else is left to the data, which `paths` may hold."""
        grid = {"pixel": f"{self.sky.pixel_rad} rad", "size": self.sky.size}
        return scoreimg.sample_posterior(paths or self.vis, **grid, **options)

    def truth_on(self, result: Posterior) -> np.ndarray:
        """The image may have been centred on the source, by whole pixels."""
        east, north = self.vis.target.offset_rad(result.plan.field.centre)
        pixels = np.rint(np.array([-north, east]) / self.sky.pixel_rad)
        return ndimage.shift(self.truth, pixels, order=0)

    def score(self, result: Posterior) -> dict[str, float]:
        truth, flux = self.truth_on(result), result.flux_jy
        apertures = measure(truth, result.samples, result.mean, truth, np.random.default_rng(0))
        return {
            "error": float(np.linalg.norm(result.mean - truth) / np.linalg.norm(truth)),
            "within": Ranks(apertures["apertures"][None]).within_one_sigma,
            "flux": float((flux.mean() - truth.sum()) / flux.std(ddof=1)),
            "flagged": float(bool(result.fit.disagreements)),
            "seconds": result.run["seconds"],
        }


def moved(image: np.ndarray, up_rad: float, right_rad: float, sky: Sky) -> np.ndarray:
    """By the shift theorem, with a margin against wrapping."""
    modes = fft.fft2(image, (2 * sky.size,) * 2)
    shifted = ndimage.fourier_shift(modes, np.array([up_rad, right_rad]) / sky.pixel_rad)
    return fft.ifft2(shifted).real[: sky.size, : sky.size]
