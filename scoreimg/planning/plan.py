"""Every setting that imaging takes from the data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.memory import check_memory
from scoreimg.options.imaging import PlanOptions
from scoreimg.planning.grid import choose_grid
from scoreimg.planning.noise import NoiseModel, estimate_noise, explain_noise
from scoreimg.planning.observation import Data, Observation
from scoreimg.planning.preparation import LEAST_GAIN, Preparation, Spectrum
from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.sky import ARCSEC, MAS, Sky
from scoreimg.visibilities.table import Visibilities

_BYTES_A_PIXEL = 1400


@dataclass(frozen=True)
class Plan:
    observation: Observation
    preparation: Preparation
    vis: Visibilities
    """The observation's preview, prepared."""
    likelihood: Likelihood
    """Of the sky as the dishes see it, in Jy/pixel."""
    flux_scale_jy: float
    primary_beam: np.ndarray | float
    notes: list[str]

    @property
    def sky(self) -> Sky:
        return self.preparation.grid.sky

    @property
    def noise(self) -> NoiseModel:
        return self.preparation.noise

    def prepared_chunks(self) -> Iterator[Visibilities]:
        return map(self.preparation.applied_to, self.observation.chunks())

    def summary(self) -> dict[str, Any]:
        shortest, longest = self.vis.baseline.min(), self.vis.baseline.max()
        return {
            "target": str(self.observation.preview.target),
            "visibilities": self.likelihood.count // 2,
            "dropped_rows": self.observation.dropped,
            "baselines_klambda": [shortest / 1e3, longest / 1e3],
            "frequency_hz": self.preparation.spectrum.frequency_hz,
            "dish_m": self.vis.dish_m,
            "size": self.sky.size,
            "pixel_mas": self.sky.pixel_rad / MAS,
            "field_arcsec": self.sky.field_rad / ARCSEC,
            # The ALMA Technical Handbook's rule.
            "largest_recoverable_scale_arcsec": 0.983
            / self.vis.baseline_quantile([0.05])[0]
            / ARCSEC,
            "flux_scale_jy": self.flux_scale_jy,
            **self.noise.summary(),
            "point_source_noise_jy": self.likelihood.total_weight**-0.5,
        }


def make_plan(data: Data, options: PlanOptions) -> Plan:
    observation = Observation(data, options)
    preview = observation.preview
    spectrum = Spectrum(_mean_frequency_hz(preview), options.spectral_index)
    if spectrum.index and spectrum.frequency_hz is None:
        raise ScoreimgError("--spectral-index needs data that give each row's frequency")
    grid = choose_grid(spectrum.removed_from(preview), options.pixel, options.size)
    check_memory(_BYTES_A_PIXEL * grid.sky.size**2, "choose a smaller --size")
    preparation, notes = (
        Preparation(spectrum, grid, NoiseModel(options.noise_scale or 1)),
        grid.notes,
    )
    if options.noise_scale is None:
        claimed = preparation.applied_to(preview)
        noise = estimate_noise(claimed, grid.sky)
        notes = notes + explain_noise(noise, claimed)
        preparation = replace(preparation, noise=noise or preparation.noise)
    likelihood = Likelihood.of(map(preparation.applied_to, observation.chunks()), grid.sky)
    flux_scale = options.flux_scale or ridge_estimate(likelihood).peak
    beam = preparation.primary_beam(preview)
    if np.min(beam) <= np.float32(LEAST_GAIN):
        notes = [*notes, f"The primary beam is corrected only down to a gain of {LEAST_GAIN}."]
    vis = preparation.applied_to(preview)
    return Plan(observation, preparation, vis, likelihood, flux_scale, beam, notes)


def _mean_frequency_hz(vis: Visibilities) -> float | None:
    if vis.frequency_hz is None:
        return None
    return float(np.average(vis.frequency_hz, weights=vis.weight))
