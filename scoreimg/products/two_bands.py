"""The spectral index between two bands, place by place."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from scoreimg.analysis.resolution import Beam
from scoreimg.products.fits import observed_hdu
from scoreimg.products.panels import Panel, draw_panels
from scoreimg.products.posterior import Posterior
from scoreimg.products.report import Section
from scoreimg.products.sources import SpectralIndex
from scoreimg.selfcal.samples import DRAWS

_DETECTED = 5.0  # σ


@dataclass(frozen=True, eq=False, repr=False)
class TwoBands(Posterior):
    """The upper band's result, with the lower's."""

    lower: Posterior

    @cached_property
    def index_maps(self) -> np.ndarray:
        """(sample, y, x), in the wider of the two beams. Blank where either band is not detected.

        Each sample moves the bands apart by a draw of their position errors.
        """
        sky, other = self.sky, self.lower.sky
        upper, lower = (self._beam_on(x).blur(x.samples[:DRAWS]) for x in (self, self.lower))
        errors = np.hypot(self.overall_errors[1:], self.lower.overall_errors[1:])
        shifts = np.random.default_rng(0).normal(0, errors, (len(lower), 2))
        shifts += np.subtract(self.plan.field.offset, self.lower.plan.field.offset)
        east, north = np.meshgrid(sky.east_rad, sky.north_rad)
        lower = np.array(
            [
                ndimage.map_coordinates(image, other.pixel_at(east + e, north + n))
                for image, (e, n) in zip(lower, shifts, strict=True)
            ]
        )
        seen = (upper.min(0) > _DETECTED * self.plan.sensitivity) & (
            lower.min(0) > _DETECTED * self.lower.plan.noise_jy
        )
        ratios = np.divide(upper, lower, out=np.full(upper.shape, np.nan), where=seen)
        return np.log(ratios) / self._lever

    @property
    def index_between(self) -> SpectralIndex:
        """Of the fluxes in the two fields."""
        indices = np.log(np.abs(self.flux_jy / self.lower.flux_jy)) / self._lever
        scales = math.hypot(self.overall_errors[0], self.lower.overall_errors[0])
        return SpectralIndex(indices.mean(), indices.std(ddof=1), scales / self._lever)

    @property
    def notes(self) -> list[str]:
        upper, lower = (f"{self._hz(x) / 1e9:.4g} GHz" for x in (self, self.lower))
        return [
            *super().notes,
            f"These images are at {upper}; those at {lower} are in lower_band/.",
            f"Between the bands: {self.index_between.note}",
            *(f"At {lower}: {note}" for note in self.lower.notes),
        ]

    def summary(self) -> dict[str, Any]:
        between = {"lower_frequency_hz": self._hz(self.lower), **self.index_between.summary()}
        return {**super().summary(), "between_bands": between}

    def write(self, scratch: Path) -> None:
        (scratch / "lower_band").mkdir()
        self.lower.write(scratch / "lower_band")
        for name, image in zip(("spectral_index", "spectral_index_error"), self._maps, strict=True):
            hdu = observed_hdu(
                image,
                self.plan.field,
                self.plan.observation.preview,
                self._hz(self),
                self._beam_on(self),
            )
            hdu.header["BUNIT"] = ""
            hdu.writeto(scratch / f"{name}.fits")
        super().write(scratch)

    def sections(self) -> list[Section]:
        mean, error = self._maps
        panels = [Panel("Spectral index", mean, "", signed=True), Panel("Its error", error, "")]
        caption = "Between the two bands, in the wider beam. Their flux scales' errors come on top."
        return [
            *super().sections(),
            Section("Spectral index", caption, draw_panels(panels, self.sky)),
        ]

    @property
    def _maps(self) -> tuple[np.ndarray, np.ndarray]:
        return self.index_maps.mean(0), self.index_maps.std(0, ddof=1)

    @property
    def _lever(self) -> float:
        return math.log(self._hz(self) / self._hz(self.lower))

    @staticmethod
    def _hz(band: Posterior) -> float:
        assert band.plan.instrument.frequency_hz
        return band.plan.instrument.frequency_hz

    def _beam_on(self, band: Posterior) -> Beam:
        widest = max(x.beam.major * x.sky.pixel_rad for x in (self, self.lower))
        return Beam(np.eye(2) * math.log(16) * (band.sky.pixel_rad / widest) ** 2)
