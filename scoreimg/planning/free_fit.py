"""An image that is free to fit all it can, so that what it leaves is noise."""

import math

import numpy as np
import torch

from scoreimg.instrument.noise import thermal_noise
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.solver import Systems
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import dirty, observed

_RIDGE_BIAS = 0.01  # the ridge adds at most a quarter of this to the variance
_FIT_STEPS = (15, 15, 15, 30, 60, 120, 240, 480)  # only very deep data go on to the later rounds
_SIMULATED_ROWS = 40_000  # a small set is simulated many times, to keep its estimate steady


def free_fit(vis: Visibilities, sky: Sky) -> tuple[np.ndarray, np.ndarray]:
    """The image, and the χ² that it would leave in each row if the weights were right.

    That is less than 2, as the fit absorbs some noise. Simulated noise shows how much.
    """
    quadratic = Quadratic.of([vis], sky)
    systems = Systems(quadratic, torch.device("cpu"), torch.float64)
    # A stream of its own, which no simulated observation shares.
    rng = np.random.default_rng([len(vis), sky.size])
    repeats = min(math.ceil(_SIMULATED_ROWS / len(vis)), 8)
    values = np.stack([vis.vis, *(thermal_noise(vis.weight, rng) for _ in range(repeats))])
    b = torch.from_numpy(dirty(vis.weight * values, sky, vis))
    # No image that fits has a norm much above the dirty peak.
    norm = float(quadratic.dirty_image().abs().max())
    images, chi2 = torch.zeros_like(b), quadratic.c
    for steps in _FIT_STEPS:
        s = min(norm**2 / (_RIDGE_BIAS * chi2), 1e11 / systems.largest)
        system = systems.at(s, math.inf)
        images += system.solve(s * (b - quadratic.hessian(images)) - images, steps, 1e-6)
        misfit = vis.weight * np.abs(values - observed(images.numpy(), sky, vis)) ** 2
        before, chi2 = chi2, float(misfit[0].sum())
        if chi2 > 0.98 * before:
            break
    return images[0].numpy(), misfit[1:].mean(0)
