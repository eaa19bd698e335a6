"""The result of imaging, and the files that it becomes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.time import Time

from scoreimg.analysis.fit import Fit
from scoreimg.analysis.intervals import mean_and_std, percentiles
from scoreimg.analysis.resolution import Beam, effective_resolution, fit_beam
from scoreimg.files import Result
from scoreimg.planning.plan import Plan
from scoreimg.products.fits import image_hdu
from scoreimg.products.posterior_plots import report_sections
from scoreimg.products.report import write_report
from scoreimg.sky import MAS, Sky
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.table import Visibilities

_CALIBRATION = "The error of the flux calibration, about 10% for ALMA, comes on top of these."


@dataclass(frozen=True, eq=False)
class Posterior(Result):
    FILES = (
        *(
            f"{name}.fits"
            for name in ("samples", "mean", "median", "spread", "residual", "restored")
        ),
        "summary.json",
        "report.html",
        "model_vis.npz",
        "residual_vis.npz",
    )

    samples: np.ndarray
    """(sample, y, x), in Jy/pixel."""
    plan: Plan
    fit: Fit
    run: dict[str, Any]
    """How the samples were made, for summary.json."""

    @property
    def sky(self) -> Sky:
        return self.plan.sky

    @cached_property
    def mean(self) -> np.ndarray:
        """Unlike the median, it keeps the flux of structure that the samples place differently."""
        return self.samples.mean(0)

    @cached_property
    def median(self) -> np.ndarray:
        return np.median(self.samples, 0)

    @cached_property
    def spread(self) -> np.ndarray:
        """The 84th minus the 16th percentile."""
        low, _, high = percentiles(self.samples)
        return high - low

    @property
    def flux_jy(self) -> np.ndarray:
        """The total flux of each sample."""
        return self.samples.sum((1, 2), dtype=float)

    @property
    def notes(self) -> list[str]:
        flux = f"Total flux: {self.flux_jy.mean():.5g} ± {self.flux_jy.std(ddof=1):.2g} Jy."
        return [self.fit.verdict, *self.plan.notes, flux, _CALIBRATION]

    @cached_property
    def beam(self) -> Beam:
        return fit_beam(self.plan.likelihood.beams.sum(0).numpy())

    def summary(self) -> dict[str, Any]:
        pixel_mas = self.sky.pixel_rad / MAS
        return {
            **self.plan.summary(),
            "total_flux_jy": mean_and_std(self.flux_jy),
            "beam_mas": [self.beam.major * pixel_mas, self.beam.minor * pixel_mas],
            "effective_resolution_mas": effective_resolution(self.samples) * pixel_mas,
            "fit": self.fit.summary(),
            **self.run,
        }

    def write(self, scratch: Path) -> None:
        for name in ("samples", "mean", "median", "spread"):
            self._write_image(scratch / f"{name}.fits", getattr(self, name))
        self._write_image(scratch / "residual.fits", self.fit.residual, self.beam)
        restored = np.median(
            [self.beam.blur(sample).astype(np.float32) for sample in self.samples], 0
        )
        self._write_image(scratch / "restored.fits", restored, self.beam)
        if self.run["settings"]["save_visibilities"]:
            self._write_visibilities(scratch)
        sections = report_sections(self.samples, self.median, self.spread, self.plan, self.fit)
        name = self.plan.vis.target.name
        title = f"Posterior images of {name}" if name else "Posterior images"
        write_report(scratch, title, self.summary(), sections, self.notes)

    def _write_image(self, path: Path, image: np.ndarray, beam: Beam | None = None) -> None:
        vis = self.plan.vis
        hdu = image_hdu(image, self.sky, vis.target, "Jy/beam" if beam else "Jy/pixel")
        if beam:
            degrees = math.degrees(self.sky.pixel_rad)
            hdu.header.update(
                BMAJ=beam.major * degrees, BMIN=beam.minor * degrees, BPA=beam.angle_deg
            )
        if frequency_hz := self.plan.preparation.spectrum.frequency_hz:
            hdu.header["RESTFRQ"] = (frequency_hz, "[Hz] frequency of the image")
        if vis.time_mjd is not None:
            start = Time(vis.time_mjd.min(), format="mjd")
            hdu.header.update({"DATE-OBS": start.isot, "MJD-OBS": start.mjd})
        hdu.writeto(path)

    def _write_visibilities(self, scratch: Path) -> None:
        """The posterior mean's, for the usable rows, about the data's own phase centre."""
        data = Visibilities.concatenate(list(self.plan.observation.chunks()))
        model = self.plan.preparation.model_of(self.mean * self.plan.primary_beam, data)
        write_npz(scratch / "model_vis.npz", model)
        write_npz(scratch / "residual_vis.npz", replace(data, vis=data.vis - model.vis))
