"""The result of imaging a line, and the files that it becomes."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from scoreimg.analysis.intervals import mean_and_std, median_of, spread_of, with_error
from scoreimg.analysis.moments import UNITS, moment_maps
from scoreimg.analysis.resolution import Beam
from scoreimg.analysis.restoring import Restorer
from scoreimg.instrument.field import Field
from scoreimg.lines.noise import ChannelNoise
from scoreimg.lines.windows import Axis, velocity
from scoreimg.planning.observation import Observation
from scoreimg.products.cube_plots import cube_sections
from scoreimg.products.figure import CAPTION, Picture, View, journal_figure
from scoreimg.products.fits import beam_hdu, observed_hdu, write_stack
from scoreimg.products.posterior import Posterior
from scoreimg.products.report import Section, write_report
from scoreimg.runtime.files import Inputs, Result
from scoreimg.runtime.journal import Journal
from scoreimg.sky import ARCSEC, MAS, Sky, shown_angle

_MISFIT_SIGMAS = 6.5  # Noise alone stays below it, over a hundred million pixels.
_MISFIT_CHI2 = 1.25
_SEEN = 3.0  # σ, in some channel and at the beam's resolution


@dataclass(frozen=True, eq=False, repr=False)
class Cube(Result):
    FILES = (
        *Posterior.FILES,
        *(f"{name}{kind}.fits" for name in UNITS for kind in ("", "_error")),
        "spectrum.csv",
    )
    DERIVED = (*Posterior.DERIVED, "continuum")

    drawn: Journal
    """For each channel its samples and its residual image, and then its noise and its χ²."""
    axis: Axis
    rest_hz: float
    line: np.ndarray
    """A mask of the channels that may hold it, over which the moments and its flux are summed."""
    noise: ChannelNoise
    field: Field
    restorer: Restorer
    sensitivity: np.ndarray
    """The noise of a point source's flux at each pixel of the deepest channel, in Jy."""
    continuum: Posterior | None
    observation: Observation
    remarks: list[str]
    run: dict[str, Any]

    @property
    def inputs(self) -> Inputs:
        return self.observation.paths

    @property
    def sky(self) -> Sky:
        return self.field.sky

    @property
    def beam(self) -> Beam:
        """The naturally weighted one."""
        return self.restorer.natural

    @property
    def in_brief(self) -> str:
        count, length = self.samples.shape[:2]
        return f"{count} samples of {length} channels of {self.sky}. {self.verdict}"

    @property
    def velocities_kms(self) -> np.ndarray:
        return velocity(self.axis.hz, self.rest_hz)

    @property
    def width_kms(self) -> float:
        return float(velocity(np.array(self.rest_hz - self.axis.step_hz), self.rest_hz))

    @property
    def samples(self) -> np.ndarray:
        """(sample, channel, y, x): the line alone, in Jy/pixel. A channel with no data is NaN."""
        return self.drawn.whole()[:, :-1].swapaxes(0, 1)

    @cached_property
    def mean(self) -> np.ndarray:
        return np.array(list(self._each(_mean)))

    @cached_property
    def median(self) -> np.ndarray:
        return np.array(list(self._each(median_of)))

    @cached_property
    def spread(self) -> np.ndarray:
        """The 84th minus the 16th percentile."""
        return np.array(list(self._each(spread_of)))

    @cached_property
    def spectra_jy(self) -> np.ndarray:
        """(sample, channel): the flux in the field."""
        return np.array(list(self._each(lambda x: x.sum((1, 2), dtype=float)))).T

    @property
    def line_flux_jy_kms(self) -> np.ndarray:
        """Of each sample."""
        return self.spectra_jy[:, self._summed].sum(1) * self.width_kms

    @cached_property
    def moments(self) -> dict[str, np.ndarray]:
        """(sample, y, x) of moment0, moment1, moment2 and peak."""
        planes = (self.samples[:, channel] for channel in self._summed)
        seen, noise = np.zeros(self.sensitivity.shape, bool), self.drawn.extras()[:, 0]
        for channel in self._summed:
            blurred = self.beam.blur(self.samples[:, channel])
            floor = self.sensitivity * noise[channel] / np.nanmin(noise)
            seen |= np.abs(blurred.mean(0)) > _SEEN * np.maximum(floor, blurred.std(0, ddof=1))
        return moment_maps(planes, self.velocities_kms[self._summed], self.width_kms, seen)

    @cached_property
    def misfits(self) -> list[int]:
        """The channels whose data and model disagree."""
        chi2, peaks = self.drawn.extras()[:, 1], self._residual_peaks
        return np.flatnonzero((peaks > _MISFIT_SIGMAS) | (chi2 > _MISFIT_CHI2)).tolist()

    @property
    def verdict(self) -> str:
        if not self.misfits:
            return f"The model fits all the channels (χ² = {self._chi2:.3f})."
        kms, peak = self.velocities_kms[self.misfits], self._residual_peaks[self.misfits].max()
        return (
            f"The data and the model disagree in {len(kms)} channels, from {kms[0]:.5g} to "
            f"{kms[-1]:.5g} km/s: the residual reaches {peak:.0f}σ. Their error bars may be too "
            "small. The cause may be calibration errors, or emission beyond the field."
        )

    @property
    def notes(self) -> list[str]:
        kms, flux = self.velocities_kms, mean_and_std(self.line_flux_jy_kms)
        frame, line = self.axis.frame or "the frame of the stored frequencies", kms[self.line]
        widest = shown_angle(self.observation.screened.largest_scale_rad)
        notes = [
            self.verdict,
            f"{len(kms)} channels of {self.width_kms:.4g} km/s from {kms[0]:.5g} km/s, by the "
            f"radio convention for {self.rest_hz / 1e9:.9g} GHz, in {frame}.",
            f"The line may lie from {line[0]:.5g} to {line[-1]:.5g} km/s."
            if len(line)
            else "No line is detected, so the moments are of all the channels.",
            f"Its flux in the field is {flux['mean']:.5g} ± {flux['std']:.2g} Jy km/s. On scales "
            f"over {widest} that rests on the prior.",
            *self.remarks,
        ]
        if correlation := self.noise.correlation[1]:
            notes.append(
                f"The noise of neighbouring channels has a correlation of {correlation:.2f}. The "
                "errors of sums over channels include that."
            )
        if self.continuum:
            return notes + [f"Continuum: {note}" for note in self.continuum.notes]
        return [
            *notes,
            "No channel is free of the line, so nothing is taken as continuum, and no gains are "
            "learned.",
        ]

    def summary(self) -> dict[str, Any]:
        pixel_mas, noise_jy = self.sky.pixel_rad / MAS, self.drawn.extras()[:, 0]
        return {
            "target": str(self.observation.preview.target),
            "size": self.sky.size,
            "pixel_mas": pixel_mas,
            "field_arcsec": self.sky.field_rad / ARCSEC,
            "centre_arcsec": [offset / ARCSEC for offset in self.field.offset],
            "beam_mas": [self.beam.major * pixel_mas, self.beam.minor * pixel_mas],
            "channels": self.axis.length,
            "first_velocity_kms": float(self.velocities_kms[0]),
            "channel_width_kms": self.width_kms,
            "rest_frequency_hz": self.rest_hz,
            "spectral_frame": self.axis.frame,
            "line_channels": np.flatnonzero(self.line).tolist(),
            "line_flux_jy_kms": mean_and_std(self.line_flux_jy_kms),
            "point_source_noise_jy": float(np.nanmedian(noise_jy)),
            "noise_scale": math.sqrt(np.median(self.noise.variance)),
            "channel_correlation": self.noise.correlation[1:].tolist(),
            "fit": {
                "chi2": self._chi2,
                "agrees": not self.misfits,
                "residual_peak_sigma": float(np.nanmax(self._residual_peaks)),
                "channels_that_disagree": self.misfits,
            },
            "continuum_flux_jy": self.continuum and mean_and_std(self.continuum.flux_jy),
            **self.run,
        }

    def plot(self, unit: str = "jansky") -> Picture:
        """Moment 0 and its error, in Jy km/s per square arcsecond or, for "kelvin", in K km/s."""
        where = self.sky, self.rest_hz, self.field.centre.name
        noise = self.sensitivity * self.width_kms * math.sqrt(len(self._summed))
        return journal_figure(
            View(self.moments["moment0"], *where, self.beam, noise, " km/s"), unit
        )

    def write(self, scratch: Path) -> None:
        count, length = self.samples.shape[:2]
        planes = (self.samples[sample, channel] for sample, channel in np.ndindex(count, length))
        write_stack(scratch / "samples.fits", self._header(), (length, count), planes)
        gain = self.observation.beam.correction(self.field)
        restored = map(self.restorer, self._each(_mean), self._residuals(), repeat(gain))
        stacks: dict[str, tuple[Iterable[np.ndarray], Beam | None]] = {
            "mean": (self._each(_mean), None),
            "median": (self._each(median_of), None),
            "spread": (self._each(spread_of), None),
            "restored": (restored, self.restorer.beam),
            "residual": (self._residuals(), self.beam),
        }
        for name, (images, beam) in stacks.items():
            write_stack(scratch / f"{name}.fits", self._header(beam), (length,), images)
        self._hdu(self.sensitivity, self.beam).writeto(scratch / "sensitivity.fits")
        beam_hdu(self.restorer.dirty_beam, self.field).writeto(scratch / "dirty_beam.fits")
        for name, maps in self.moments.items():
            for kind, image in (("", maps.mean(0)), ("_error", maps.std(0, ddof=1))):
                hdu = self._hdu(image)
                hdu.header["BUNIT"] = UNITS[name]
                hdu.writeto(scratch / f"{name}{kind}.fits")
        columns = {
            "velocity_kms": self.velocities_kms,
            "frequency_hz": self.axis.hz,
            "flux_jy": self.spectra_jy.mean(0),
            "flux_error_jy": self.spectra_jy.std(0, ddof=1),
            "noise_jy": self.drawn.extras()[:, 0],
            "in_line": self.line.astype(int),
        }
        Table(columns).write(scratch / "spectrum.csv")
        if self.continuum:
            (scratch / "continuum").mkdir()
            self.continuum.write(scratch / "continuum")
        sections = cube_sections(
            self.samples, self._summed, self.velocities_kms, self.spectra_jy, self.moments, self.sky
        )
        (figure := self.plot()).savefig(scratch / "figure.pdf")
        name = self.field.centre.name
        write_report(
            scratch,
            f"Posterior cube of {name}" if name else "Posterior cube",
            self.summary(),
            [Section("The line, summed over velocity", CAPTION, figure), *sections],
            self.notes,
            self._table(),
        )

    def _table(self) -> list[list[str]]:
        flux, kms = self.line_flux_jy_kms, self.velocities_kms[self._summed]
        cells = {
            "Flux in the field": f"{with_error(flux.mean(), flux.std(ddof=1))} Jy km/s",
            "Summed over": f"{kms[0]:.5g} to {kms[-1]:.5g} km/s",
            "Restoring beam": self.restorer.beam.shown(self.sky.pixel_rad),
            "Noise in a channel": f"{1e3 * np.nanmedian(self.drawn.extras()[:, 0]):.3g} mJy",
            "χ²": f"{self._chi2:.3f}",
        }
        return [[*cells], [*cells.values()]]

    @property
    def _summed(self) -> np.ndarray:
        return np.flatnonzero(
            self.line if self.line.any() else np.isfinite(self.drawn.extras()[:, 0])
        )

    @property
    def _chi2(self) -> float:
        return float(np.nanmean(self.drawn.extras()[:, 1]))

    @cached_property
    def _residual_peaks(self) -> np.ndarray:
        return np.array([np.abs(x).max() for x in self._residuals()]) / self.drawn.extras()[:, 0]

    def _residuals(self) -> Iterator[np.ndarray]:
        return (record[-1] for block in self.drawn.blocks() for record in block)

    def _each(self, function: Callable[[np.ndarray], np.ndarray]) -> Iterator[np.ndarray]:
        """Of each channel's samples."""
        return (function(record[:-1]) for block in self.drawn.blocks() for record in block)

    def _hdu(self, image: np.ndarray, beam: Beam | None = None) -> fits.PrimaryHDU:
        return observed_hdu(image, self.field, self.observation.preview, self.rest_hz, beam)

    def _header(self, beam: Beam | None = None) -> fits.Header:
        header = self._hdu(self.sensitivity, beam).header
        del header["WCSAXES"], header["SPECSYS"]
        header.update(CTYPE3="VRAD", CUNIT3="m/s", CRPIX3=1.0)
        header.update(CRVAL3=1e3 * self.velocities_kms[0], CDELT3=1e3 * self.width_kms)
        header.update({"SPECSYS": self.axis.frame} if self.axis.frame else {})
        return header


def _mean(samples: np.ndarray) -> np.ndarray:
    return samples.mean(0)
