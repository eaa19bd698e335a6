"""The result of imaging, and the files that it becomes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.time import Time

from scoreimg.analysis.fit import Fit
from scoreimg.analysis.intervals import mean_and_std, percentiles
from scoreimg.analysis.resolution import Beam, effective_resolution, fit_beam
from scoreimg.files import Result
from scoreimg.journal import Journal
from scoreimg.planning.plan import Plan
from scoreimg.products.fits import image_hdu, write_cube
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

    drawn: Journal
    plan: Plan
    fit: Fit
    run: dict[str, Any]
    """How the samples were made, for summary.json."""

    @property
    def sky(self) -> Sky:
        return self.plan.sky

    @cached_property
    def samples(self) -> np.ndarray:
        """(sample, y, x), in Jy/pixel."""
        return self.drawn.whole()

    @cached_property
    def mean(self) -> np.ndarray:
        """Unlike the median, it keeps the flux of structure that the samples place differently."""
        return self.drawn.reduced(lambda strip: strip.mean(0))

    @cached_property
    def median(self) -> np.ndarray:
        return self.drawn.reduced(_median)

    @cached_property
    def spread(self) -> np.ndarray:
        """The 84th minus the 16th percentile."""
        return self.drawn.reduced(lambda strip: np.subtract(*percentiles(strip, (0.84, 0.16))))

    @cached_property
    def flux_jy(self) -> np.ndarray:
        """The total flux of each sample."""
        return np.concatenate([block.sum((1, 2), dtype=float) for block in self.drawn.blocks()])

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
        self._hdu(self._restored(scratch), self.beam).writeto(scratch / "restored.fits")
        self._hdu(self.fit.residual, self.beam).writeto(scratch / "residual.fits")
        for name in ("mean", "median", "spread"):
            self._hdu(getattr(self, name)).writeto(scratch / f"{name}.fits")
        header = self._hdu(self.mean).header
        header["SCIMGRUN"] = self.drawn.fingerprint
        write_cube(scratch / "samples.fits", header, len(self.drawn), self.drawn.blocks())
        if self.run["settings"]["save_visibilities"]:
            self._write_visibilities(scratch)
        sections = report_sections(self.samples, self.median, self.spread, self.plan, self.fit)
        name = self.plan.vis.target.name
        title = f"Posterior images of {name}" if name else "Posterior images"
        write_report(scratch, title, self.summary(), sections, self.notes)

    def _restored(self, scratch: Path) -> np.ndarray:
        blurred = Journal(self.drawn.record, len(self.drawn), scratch / "blurred")
        for block in self.drawn.blocks():
            blurred.append(self.beam.blur(block))
        median = blurred.reduced(_median)
        (scratch / "blurred").unlink()
        return median

    def _hdu(self, image: np.ndarray, beam: Beam | None = None) -> fits.PrimaryHDU:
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
        return hdu

    def _write_visibilities(self, scratch: Path) -> None:
        """The posterior mean's, for the usable rows, about the data's own phase centre."""
        data = Visibilities.concatenate(list(self.plan.observation.chunks()))
        model = self.plan.preparation.model_of(self.mean * self.plan.primary_beam, data)
        write_npz(scratch / "model_vis.npz", model)
        write_npz(scratch / "residual_vis.npz", replace(data, vis=data.vis - model.vis))


def _median(samples: np.ndarray) -> np.ndarray:
    return np.median(samples, 0)
