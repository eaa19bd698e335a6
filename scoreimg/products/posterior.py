"""The result of imaging, and the files that it becomes."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from scoreimg.analysis.fit import Fit
from scoreimg.analysis.intervals import mean_and_std, median_of, spread_of, with_error
from scoreimg.analysis.resolution import Beam, effective_resolution
from scoreimg.analysis.restoring import Restorer
from scoreimg.instrument.gain_terms import offset_unit_rad
from scoreimg.instrument.model import Model
from scoreimg.instrument.points import painted
from scoreimg.products.figure import CAPTION, Picture, View, journal_figure
from scoreimg.products.fits import beam_hdu, observed_hdu, write_stack
from scoreimg.products.gains import antenna_table, executions_summary, gain_sections
from scoreimg.products.panels import mode_sections
from scoreimg.products.plan import Plan
from scoreimg.products.posterior_plots import report_sections
from scoreimg.products.report import Section, write_report
from scoreimg.products.sources import Listed, SpectralIndex
from scoreimg.runtime.files import Inputs, Result
from scoreimg.runtime.journal import Journal
from scoreimg.selfcal.samples import GainSamples
from scoreimg.selfcal.solver import LEAST_WIDTHS
from scoreimg.sky import ARCSEC, MAS, Sky, shown_angle
from scoreimg.visibilities.ms_writer import write_measurement_set
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.table import Visibilities


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    FILES = (
        *(
            f"{name}.fits"
            for name in ("samples", "mean", "median", "spread", "residual", "restored")
        ),
        "sensitivity.fits",
        "dirty_beam.fits",
        "figure.pdf",
        "spectral_index.fits",
        "spectral_index_error.fits",
        "summary.json",
        "report.html",
        "gains.csv",
        "model_vis.npz",
        "residual_vis.npz",
    )
    DERIVED = ("profile", "measure", "lower_band", "data_and_model.ms")

    drawn: Journal
    gains: GainSamples | None
    sources: list[Listed]
    """Those that are unknowns of their own."""
    spectral_index: SpectralIndex | None
    """Where it was fitted."""
    plan: Plan
    restorer: Restorer
    dirty: np.ndarray
    """The naturally weighted image of the calibrated data, in Jy per dirty beam."""
    fit: Fit
    run: dict[str, Any]
    """How the samples were made, for summary.json."""

    @property
    def inputs(self) -> Inputs:
        return self.plan.observation.paths

    @property
    def sky(self) -> Sky:
        return self.plan.sky

    @property
    def beam(self) -> Beam:
        """The naturally weighted one."""
        return self.restorer.natural

    @property
    def in_brief(self) -> str:
        return f"{len(self.drawn)} samples of {self.sky}. {self.fit.verdict}"

    @cached_property
    def samples(self) -> np.ndarray:
        """(sample, y, x), in Jy/pixel."""
        return self.drawn.whole()

    @property
    def mean(self) -> np.ndarray:
        """Unlike the median, it keeps the flux of structure that the samples place differently."""
        return self.drawn.mean

    @cached_property
    def median(self) -> np.ndarray:
        return self.drawn.reduced(median_of)

    @cached_property
    def spread(self) -> np.ndarray:
        """The 84th minus the 16th percentile."""
        return self.drawn.reduced(spread_of)

    @cached_property
    def restored(self) -> np.ndarray:
        """As CLEAN makes it, in Jy per `restorer.beam`."""
        return self.restorer(self.mean, self.fit.residual, self.plan.primary_beam)

    @cached_property
    def flux_jy(self) -> np.ndarray:
        """The total flux of each sample."""
        return np.concatenate([block.sum((1, 2), dtype=float) for block in self.drawn.blocks()])

    @cached_property
    def model(self) -> Model:
        """The posterior mean of the sky and of the gains."""
        plan, instrument = self.plan, self.plan.instrument
        if instrument.gains and self.gains:
            instrument = replace(
                instrument, gains=replace(instrument.gains, values=self.gains.values.mean(1))
            )
        elif self.spectral_index:
            instrument = replace(instrument, spectral_index=self.spectral_index.mean)
        field = replace(plan.field, sources=tuple(each.source for each in self.sources))
        points = painted(plan.field, self.drawn.extras().mean(0))
        return Model(instrument, field, self.mean * plan.primary_beam - points)

    @property
    def notes(self) -> list[str]:
        flux = f"{self.flux_jy.mean():.5g} ± {self.flux_jy.std(ddof=1):.2g} Jy."
        if self.run["settings"]["total_flux"]:
            flux = f"Total flux in the field, with the single dish's: {flux}"
        else:
            flux = (
                f"Flux in the field, on scales up to {shown_angle(self.flux_scales_rad)}: {flux} "
                "Smoother emission may add to it unseen."
            )
        scale, *position = self.overall_errors
        overall = (
            f"The errors of the overall flux scale, {scale:.0%}, and position, "
            f"{shown_angle(max(position))}, come on top of these."
        )
        found = [x.note for x in (*self.sources, self.spectral_index) if x]
        return [self.fit.verdict, *self.plan.notes, *found, flux, overall]

    @property
    def flux_scales_rad(self) -> float:
        """The widest emission that `flux_jy` is sure to hold."""
        measured = math.inf if self.run["settings"]["total_flux"] else self.plan.largest_scale_rad
        return min(measured, self.sky.field_rad)

    @property
    def overall_errors(self) -> np.ndarray:
        """Of the flux scale, as a share, and of the position East and North, in radians."""
        if self.gains:
            return self.gains.overall
        scale, position = LEAST_WIDTHS
        return np.array([scale, *[position * offset_unit_rad(self.plan.observation.screened)] * 2])

    def summary(self) -> dict[str, Any]:
        pixel_mas = self.sky.pixel_rad / MAS
        return {
            **self.plan.summary(),
            "total_flux_jy": mean_and_std(self.flux_jy),
            "total_flux_holds_scales_up_to_arcsec": self.flux_scales_rad / ARCSEC,
            "sources": [source.summary() for source in self.sources],
            **(self.spectral_index.summary() if self.spectral_index else {}),
            "flux_scale_error": self.overall_errors[0],
            "position_error_mas": (self.overall_errors[1:] / MAS).tolist(),
            "executions": executions_summary(self.gains) if self.gains else {},
            "beam_mas": [self.beam.major * pixel_mas, self.beam.minor * pixel_mas],
            "effective_resolution_mas": effective_resolution(self.samples) * pixel_mas,
            "fit": self.fit.summary(),
            **self.run,
        }

    def plot(self, unit: str = "jansky") -> Picture:
        """The mean and its error, in Jy per square arcsecond or in "kelvin"."""
        plan = self.plan
        where = self.sky, plan.instrument.frequency_hz, plan.field.centre.name
        return journal_figure(View(self.samples, *where, self.beam, plan.sensitivity), unit)

    def write(self, scratch: Path) -> None:
        self._hdu(self.restored, self.restorer.beam).writeto(scratch / "restored.fits")
        beam_hdu(self.restorer.dirty_beam, self.plan.field).writeto(scratch / "dirty_beam.fits")
        self._hdu(self.fit.residual, self.beam).writeto(scratch / "residual.fits")
        self._hdu(self.plan.sensitivity, self.beam).writeto(scratch / "sensitivity.fits")
        for name in ("mean", "median", "spread"):
            self._hdu(getattr(self, name)).writeto(scratch / f"{name}.fits")
        header = self._hdu(self.mean).header
        header["SCIMGRUN"] = self.drawn.fingerprint
        header["SCIMGPTS"] = (points := self.drawn.extras()).shape[1], "points within the image"
        write_stack(scratch / "samples.fits", header, [len(self.drawn)], self.drawn.blocks())
        if points.size:
            fits.append(scratch / "samples.fits", points, fits.Header({"EXTNAME": "POINTS"}))
        if self.run["settings"]["save_visibilities"]:
            self._write_visibilities(scratch)
        if self.run["settings"]["save_calibrated"]:
            chunks = map(self._calibrated, self.plan.observation.chunks())
            write_measurement_set(
                scratch / "data_and_model.ms", chunks, self.plan.observation.preview
            )
        if self.gains and len(table := antenna_table(self.gains)):
            table.write(scratch / "gains.csv")
        name = self.plan.field.centre.name
        title = f"Posterior images of {name}" if name else "Posterior images"
        (figure := self.plot()).savefig(scratch / "figure.pdf")
        sections, summary = [Section("The sky", CAPTION, figure), *self.sections()], self.summary()
        write_report(scratch, title, summary, sections, self.notes, self._table(summary))

    def sections(self) -> list[Section]:
        sections = report_sections(self.samples, self.dirty, self.restored, self.plan, self.fit)
        sections += mode_sections(self.samples, self.run.get("modes", 1), self.sky)
        return sections + (gain_sections(self.gains) if self.gains else [])

    def _table(self, summary: dict[str, Any]) -> list[list[str]]:
        cells = {
            "Flux in the field": with_error(
                1e3 * self.flux_jy.mean(), 1e3 * self.flux_jy.std(ddof=1)
            )
            + " mJy",
            "Peak": f"{1e3 * self.restored.max():.4g} mJy/beam",
            "Restoring beam": self.restorer.beam.shown(self.sky.pixel_rad),
            "Resolution reached": shown_angle(summary["effective_resolution_mas"] * MAS),
            "Noise of a point": f"{1e3 * self.plan.noise_jy:.3g} mJy",
            "χ²": f"{self.fit.chi2:.3f}",
        }
        return [[*cells], [*cells.values()]]

    def _hdu(self, image: np.ndarray, beam: Beam | None = None) -> fits.PrimaryHDU:
        plan = self.plan
        return observed_hdu(
            image, plan.field, plan.observation.preview, plan.instrument.frequency_hz, beam
        )

    def _calibrated(self, rows: Visibilities) -> tuple[Visibilities, np.ndarray]:
        """Without the mean gains, with true weights; and the posterior mean's model of them."""
        instrument, field, image = self.model
        rows = instrument.calibrated(instrument.noise.applied_to(rows))
        return rows, instrument.ideal(field, image, rows)

    def _write_visibilities(self, scratch: Path) -> None:
        """The posterior mean's with its gains, about the data's own phase centre."""
        data = Visibilities.concatenate(list(self.plan.observation.chunks()))
        model = self.model.instrument.predict(self.model.field, self.model.image, data)
        write_npz(scratch / "model_vis.npz", replace(data, vis=model))
        write_npz(scratch / "residual_vis.npz", replace(data, vis=data.vis - model))
