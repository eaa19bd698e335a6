"""Every setting that imaging takes from the data."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.noise import NoiseModel
from scoreimg.planning.observation import Observation
from scoreimg.products.gains import gain_note, widths_summary
from scoreimg.sky import ARCSEC, MAS, Sky
from scoreimg.visibilities.copies import COPIES


@dataclass(frozen=True, eq=False)
class Plan:
    observation: Observation
    field: Field
    instrument: Instrument
    counts: Counter[str]
    """Of rows, outliers and wild weights."""
    noise_jy: float
    """Of a point source's flux."""
    noise_by_pixel: np.ndarray
    """The same, at each place, as the dishes see the sky."""
    flux_scale_jy: float
    remarks: list[str]
    plain: bool
    """Whether one CLEAN of the data as they are stored gave the grid."""

    def __repr__(self) -> str:
        return f"<Plan: {self.counts['rows']} visibilities, on {self.sky}>"

    @property
    def sky(self) -> Sky:
        return self.field.sky

    @property
    def noise(self) -> NoiseModel:
        return self.instrument.noise

    @property
    def beam(self) -> PrimaryBeam:
        return self.observation.beam

    @cached_property
    def primary_beam(self) -> np.ndarray:
        """The gain by which each pixel is corrected."""
        return self.beam.correction(self.field)

    @property
    def sensitivity(self) -> np.ndarray:
        """The noise of a point source's flux at each pixel, in Jy."""
        return self.noise_by_pixel / self.primary_beam

    @cached_property
    def largest_scale_rad(self) -> float:
        return self.noise.applied_to(self.observation.preview).largest_scale_rad

    @property
    def notes(self) -> list[str]:
        notes = [*self.remarks, *self.observation.remarks, *self.observation.preview.remarks]
        if gains := self.instrument.gains:
            notes.append(gain_note(gains))
        if count := self.observation.dropped["exactly zero"]:
            notes.append(f"{count} rows that are exactly zero were dropped.")
        if count := self.observation.dropped["at u = v = 0"]:
            notes.append(f"{count} rows at u = v = 0 were dropped; --total-flux takes a real one.")
        if count := self.observation.dropped[COPIES]:
            notes.append(f"{count} rows that copy another baseline's data were dropped.")
        if count := self.counts["wild_weights"]:
            notes.append(f"{count} weights far above the others were replaced by the usual one.")
        if count := self.counts["outliers"]:
            notes.append(f"{count} outliers were down-weighted.")
        if factor := max(self.noise.correlated.values(), default=0):
            notes.append(
                f"Neighbouring channels are correlated, as by Hanning smoothing, which raises the "
                f"image's noise up to {factor:.2f} times. The error bars include that."
            )
        return notes + self.beam.notes(self.field)

    def summary(self) -> dict[str, Any]:
        vis = self.observation.preview
        return {
            "target": str(vis.target),
            "visibilities": self.counts["rows"],
            "dropped_rows": self.observation.dropped.total(),
            "dropped_rows_by_cause": dict(self.observation.dropped),
            "outliers": self.counts["outliers"],
            "wild_weights": self.counts["wild_weights"],
            "baselines_klambda": [vis.baseline.min() / 1e3, vis.baseline.max() / 1e3],
            "frequency_hz": self.instrument.frequency_hz,
            "telescope": vis.telescope,
            "dish_m": vis.dish_m,
            "beams": self.beam.summary(),
            "size": self.sky.size,
            "pixel_mas": self.sky.pixel_rad / MAS,
            "field_arcsec": self.sky.field_rad / ARCSEC,
            "centre_arcsec": [offset / ARCSEC for offset in self.field.offset],
            "largest_recoverable_scale_arcsec": self.largest_scale_rad / ARCSEC,
            "flux_scale_jy": self.flux_scale_jy,
            **self.noise.summary(),
            "point_source_noise_jy": self.noise_jy,
            "gains": widths_summary(gains) if (gains := self.instrument.gains) else {},
        }
