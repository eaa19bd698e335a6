"""The true noise: the scatter about an image that is free to fit all it can.

That scatter holds the calibration errors as well as the thermal noise. They grow with the
signal, so it is measured by baseline length. The fit also absorbs some noise; how much is found
by fitting simulated noise in the same way.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import stats

from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.solver import Systems
from scoreimg.sky import Sky
from scoreimg.visibilities.simulate import thermal_noise
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project, predict

_RIDGE_BIAS = 0.01  # the ridge adds at most a quarter of this to the variance
_LEAST_SPARE_DATA = 40
_FIT_STEPS = 25
_SIMULATED_ROWS = 40_000  # a small set is simulated many times, to keep its estimate steady
_MOST_BINS, _SPARE_DATA_A_BIN = 16, 1000


@dataclass(frozen=True)
class NoiseModel:
    """The true σ over the σ that the weights claim."""

    scale: float
    """Its rms over all rows."""
    baseline: tuple[float, ...] = ()
    """Lengths, in wavelengths, where it varies with them."""
    scale_by_baseline: tuple[float, ...] = ()

    def applied_to(self, vis: Visibilities) -> Visibilities:
        """`vis`, with weights that tell the truth."""
        if not self.baseline:
            return replace(vis, weight=vis.weight / self.scale**2)
        scale = np.interp(vis.baseline, self.baseline, self.scale_by_baseline)
        return replace(vis, weight=vis.weight / scale**2)


def estimate_noise(vis: Visibilities, sky: Sky) -> NoiseModel | None:
    """None where a free image can fit nearly every datum."""
    left, spare = _free_fit(vis, sky)
    if spare.sum() < _LEAST_SPARE_DATA:
        return None
    variance, baseline = left.sum() / spare.sum(), vis.baseline
    order = np.argsort(baseline)
    count = int(np.clip(spare.sum() // _SPARE_DATA_A_BIN, 1, _MOST_BINS))
    bins = np.minimum(np.cumsum(spare[order]) / spare.sum() * count, count - 1).astype(int)
    left, lengths, spare = (np.bincount(bins, x[order]) for x in (left, baseline * spare, spare))
    # Twice the sampling variance of a bin, for the simulated noise has its own.
    unevenness = (spare / 4 * (left / spare / variance - 1) ** 2).sum()
    if count == 1 or stats.chi2.sf(unevenness, count - 1) > 1e-3:
        return NoiseModel(math.sqrt(variance))
    return NoiseModel(math.sqrt(variance), tuple(lengths / spare), tuple(np.sqrt(left / spare)))


def _free_fit(vis: Visibilities, sky: Sky) -> tuple[np.ndarray, np.ndarray]:
    """Each row's χ² about a free image, and what it would be if the weights were right."""
    likelihood = Likelihood.of([vis], sky)
    systems = Systems(likelihood, torch.device("cpu"), torch.float64)
    # A stream of its own, which no simulated observation shares.
    rng = np.random.default_rng([len(vis), sky.size])
    repeats = min(math.ceil(_SIMULATED_ROWS / len(vis)), 8)
    values = np.stack([vis.vis, *(thermal_noise(vis.weight, rng) for _ in range(repeats))])
    b = torch.from_numpy(back_project(vis.weight * values, sky, vis.u, vis.v))
    # No image that fits has a norm much above the dirty peak.
    norm = float(likelihood.dirty_image().abs().max())
    images, chi2 = torch.zeros_like(b), likelihood.c
    for _ in range(2):
        s = min(norm**2 / (_RIDGE_BIAS * chi2), 1e9 / systems.largest)
        system = systems.at(s, math.inf)
        images += system.solve(s * (b - system.hessian(images)) - images, _FIT_STEPS, 1e-6).x
        misfit = vis.weight * np.abs(values - predict(images.numpy(), sky, vis.u, vis.v)) ** 2
        chi2 = float(misfit[0].sum())
    return misfit[0], misfit[1:].mean(0)
