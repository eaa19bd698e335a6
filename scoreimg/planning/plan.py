"""Every setting that imaging takes from the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from scoreimg.errors import ScoreimgError
from scoreimg.options.imaging import ImagingOptions
from scoreimg.planning.grid import choose_grid
from scoreimg.planning.noise import NoiseModel, estimate_noise
from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.solver import Systems
from scoreimg.sky import ARCSEC, MAS, Sky
from scoreimg.visibilities.table import Visibilities

_MOST_ROWS = 400_000  # of a larger set, a random part is enough to plan with


@dataclass(frozen=True)
class Plan:
    sky: Sky
    noise: NoiseModel
    flux_scale_jy: float
    likelihood: Likelihood
    """In Jy, with the true noise."""
    vis: Visibilities
    """The visibilities, or a random part of very many, with the true noise in their weights."""
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        return {
            "visibilities": self.likelihood.count // 2,
            "dropped_rows": self.vis.dropped,
            "size": self.sky.size,
            "pixel_mas": self.sky.pixel_rad / MAS,
            "field_arcsec": self.sky.field_rad / ARCSEC,
            "flux_scale_jy": self.flux_scale_jy,
            "noise_scale": self.noise.scale,
            "noise_baseline_klambda": [length / 1e3 for length in self.noise.baseline],
            "noise_scale_by_baseline": self.noise.scale_by_baseline,
            "point_source_noise_jy": self.likelihood.total_weight**-0.5,
        }


def make_plan(vis: Visibilities, options: ImagingOptions) -> Plan:
    vis = part = vis.usable()
    if len(vis) > _MOST_ROWS:
        part = vis[np.sort(np.random.default_rng(0).choice(len(vis), _MOST_ROWS, replace=False))]
    if not part.vis.any():
        raise ScoreimgError("every visibility is zero, so there is nothing to image")
    sky, notes = choose_grid(part, options.pixel, options.size)
    noise = NoiseModel(options.noise_scale) if options.noise_scale else estimate_noise(part, sky)
    if noise is None:
        noise = NoiseModel(1.0)
        notes.append(
            "There are too few visibilities to measure their noise, so the error bars trust the "
            "weights. Pass --noise-scale if you know better."
        )
    likelihood = Likelihood.of([noise.applied_to(vis)], sky)
    flux_scale = options.flux_scale or peak_estimate(likelihood)
    return Plan(sky, noise, flux_scale, likelihood, noise.applied_to(part), notes)


def peak_estimate(likelihood: Likelihood) -> float:
    """The brightest pixel of a ridge estimate whose prior is as wide as a third of that pixel."""
    systems = Systems(likelihood, torch.device("cpu"), torch.float64)
    least = float(likelihood.b.abs().max()) / systems.largest
    peak = float(likelihood.dirty_image().abs().max())
    for _ in range(4):
        system = systems.at((peak / 3) ** 2, cap=100)
        peak = max(least, float(system.solve(system.s * system.b[None], steps=6).x.max()))
    return peak
