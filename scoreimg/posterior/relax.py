"""Let samples leave the prior where the data insist.

Data far deeper or sparser than any in training can ask for more than the network will give. Such a
sample becomes the mean of a white Gaussian prior, just wide enough to hold an image that fits, and
is drawn anew from that posterior. Its error bars widen to match. A misfit that no image cures is
left for the check of fit to report.
"""

import math

import numpy as np
import torch
from torch import Tensor

from scoreimg.cg import Operator
from scoreimg.posterior.solver import Systems
from scoreimg.priors.diffusion import Noise, reverse_diffusion

_TOLERATED = 0.1  # in χ² for each datum, beyond five of its errors
_WIDTHS = 2.0 ** np.arange(1, 16)  # in units of the lowest noise level
_CG_STEPS = 30


def relaxed(
    samples: Tensor, chi2_of: Operator, count: int, systems: Systems, lowest: float, noise: Noise
) -> Tensor:
    """`samples`, with those that misfit replaced. `lowest` is the sampler's last noise level.

    `chi2_of` gives χ² for each of the `count` data.
    """
    error = math.sqrt(2 / count)
    misfits = chi2_of(samples) > 1 + _TOLERATED + 5 * error
    for index in misfits.nonzero().flatten().tolist():
        sample = samples[index : index + 1]
        if width := _width_that_fits(sample, chi2_of, systems, lowest, 1 + 2 * error):
            sample[:] = _redrawn(sample, width, systems, lowest, noise.of_sample(index))
    return samples


def _width_that_fits(
    sample: Tensor, chi2_of: Operator, systems: Systems, lowest: float, chi2: float
) -> float | None:
    mean = sample
    for width in (lowest * _WIDTHS).tolist():
        mean = _posterior_mean(sample, width**2, systems, mean)
        if chi2_of(mean) < chi2:
            return width
    return None


def _redrawn(sample: Tensor, width: float, systems: Systems, lowest: float, noise: Noise) -> Tensor:
    mean = sample

    def denoise(x: Tensor, sigma: float) -> Tensor:
        nonlocal mean
        gain = width**2 / (width**2 + sigma**2)
        mean = _posterior_mean(torch.lerp(sample, x, gain), gain * sigma**2, systems, mean)
        return mean

    levels = np.geomspace(4 * width, lowest, round(3 * math.log(4 * width / lowest)))
    return reverse_diffusion(denoise, levels.tolist(), noise)


def _posterior_mean(centre: Tensor, variance: float, systems: Systems, guess: Tensor) -> Tensor:
    """Under a white prior about `centre`."""
    system = systems.at(variance, math.inf)
    pull = variance * (system.b - system.hessian(guess)) + centre - guess
    return guess + system.solve(pull, _CG_STEPS, 1e-4)
