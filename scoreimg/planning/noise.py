"""The true noise: the scatter about an image that is free to fit all it can.

That scatter holds the calibration errors as well as the thermal noise. They grow with the
signal, so it is measured by baseline length, and also by spectral window. The fit absorbs some
noise too; how much is found by fitting simulated noise in the same way.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from scipy import stats
from scipy.spatial import KDTree

from scoreimg.posterior.likelihood import Likelihood
from scoreimg.posterior.solver import Systems
from scoreimg.sky import Sky
from scoreimg.visibilities.read import WINDOWS_A_FILE
from scoreimg.visibilities.simulate import thermal_noise
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project, predict

_RIDGE_BIAS = 0.01  # the ridge adds at most a quarter of this to the variance
_LEAST_SPARE_DATA = 40
_FIT_STEPS = (15, 15, 15, 30, 60, 120, 240, 480)  # only very deep data go on to the later rounds
_SIMULATED_ROWS = 40_000  # a small set is simulated many times, to keep its estimate steady
_MOST_BINS, _SPARE_DATA_A_BIN = 16, 1000
_SUSPICIOUS_EXCESS = 1.6
_NEIGHBOURS = 20_000


@dataclass(frozen=True)
class NoiseModel:
    """The true σ over the σ that the weights claim."""

    scale: float
    """Its rms over all rows."""
    by_window: dict[int, float] = field(default_factory=dict)
    """A further factor for each window, where they differ."""
    by_baseline: dict[float, float] = field(default_factory=dict)
    """And one at each of some lengths, in wavelengths, where those differ."""

    def applied_to(self, vis: Visibilities) -> Visibilities:
        """`vis`, with weights that tell the truth."""
        scale: Any = self.scale
        if self.by_window and vis.window is not None:
            scale = scale * np.interp(vis.window, *_table(self.by_window))
        if self.by_baseline:
            scale = scale * np.interp(vis.baseline, *_table(self.by_baseline))
        return replace(vis, weight=vis.weight / scale**2)

    def summary(self) -> dict[str, Any]:
        def label(window: int) -> str:
            file, within = divmod(window, WINDOWS_A_FILE)
            return f"file {file}, observation {within // 1000}, window {within % 1000}"

        return {
            "noise_scale": self.scale,
            "noise_factor_by_window": {label(k): x for k, x in self.by_window.items()},
            "noise_factor_by_klambda": {f"{k / 1e3:.1f}": x for k, x in self.by_baseline.items()},
        }


def estimate_noise(vis: Visibilities, sky: Sky) -> NoiseModel | None:
    """None where a free image can fit nearly every datum."""
    left, spare = _free_fit(vis, sky)
    if spare.sum() < _LEAST_SPARE_DATA:
        return None
    model = NoiseModel(math.sqrt(left.sum() / spare.sum()))
    if vis.window is not None:
        windows, groups = np.unique(vis.window, return_inverse=True)
        factors = _factors(left / model.scale**2, spare, groups)
        model = replace(model, by_window=dict(zip(windows.tolist(), factors, strict=False)))
    order = np.argsort(vis.baseline)
    count = int(np.clip(spare.sum() // _SPARE_DATA_A_BIN, 1, _MOST_BINS))
    groups = np.empty(len(vis), int)
    groups[order] = np.minimum(np.cumsum(spare[order]) / spare.sum() * count, count - 1)
    lengths = np.bincount(groups, vis.baseline) / np.bincount(groups)
    factors = _factors(left * model.applied_to(vis).weight / vis.weight, spare, groups)
    return replace(model, by_baseline=dict(zip(lengths.tolist(), factors, strict=False)))


def explain_noise(noise: NoiseModel | None, vis: Visibilities) -> list[str]:
    """What a user should know of the estimate made from `vis`."""
    if noise is None:
        return [
            "There are too few visibilities to measure their noise, so the error bars trust the "
            "weights. Pass --noise-scale if you know better."
        ]
    excess = noise.scale / _thermal_scale(vis)
    if excess < _SUSPICIOUS_EXCESS:
        return []
    repeats = len(vis) - len(np.unique(vis.vis))
    cause = (
        f"{repeats} rows repeat the data of another baseline"
        if repeats > 0.01 * len(vis)
        else "the cause may be calibration errors, or emission outside the field"
    )
    return [
        f"No image fits to better than {excess:.1f} times the thermal noise, so the error bars "
        f"are that much wider: {cause}."
    ]


def _thermal_scale(vis: Visibilities) -> float:
    """From neighbours in the uv plane. Where they lie far apart, signal makes it too high."""
    places = np.stack([vis.u, vis.v], 1)
    rows = np.arange(0, len(vis), 1 + len(vis) // _NEIGHBOURS)
    others = KDTree(places).query(places[rows], [2])[1][:, 0]
    squared = np.abs(vis.vis[rows] - vis.vis[others]) ** 2
    chi2 = squared / (1 / vis.weight[rows] + 1 / vis.weight[others])
    return math.sqrt(np.median(chi2[chi2 > 0]) / math.log(4)) if chi2.any() else math.inf


def _factors(left: np.ndarray, spare: np.ndarray, groups: np.ndarray) -> list[float]:
    """Each group's scatter, or nothing where chance explains how they differ."""
    # The offset draws a group of a few rows towards the common scale.
    left, spare = (np.bincount(groups, each) + 4 for each in (left, spare))
    # Twice the sampling variance of a group, for the simulated noise has its own.
    unevenness = (spare / 4 * (left / spare - 1) ** 2).sum()
    uneven = len(left) > 1 and stats.chi2.sf(unevenness, len(left) - 1) < 1e-3
    return np.sqrt(left / spare).tolist() if uneven else []


def _table(mapping: dict[Any, float]) -> tuple[list[float], list[float]]:
    return list(mapping), list(mapping.values())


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
    for steps in _FIT_STEPS:
        s = min(norm**2 / (_RIDGE_BIAS * chi2), 1e11 / systems.largest)
        system = systems.at(s, math.inf)
        images += system.solve(s * (b - likelihood.hessian(images)) - images, steps, 1e-6).x
        misfit = vis.weight * np.abs(values - predict(images.numpy(), sky, vis.u, vis.v)) ** 2
        before, chi2 = chi2, float(misfit[0].sum())
        if chi2 > 0.98 * before:
            break
    return misfit[0], misfit[1:].mean(0)
