"""A quick linear estimate of the sky, which sets the flux scale."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.solver import Systems


class Ridge(NamedTuple):
    image: np.ndarray
    peak: float
    """The brightest pixel or, where noise hides it, the least that the dirty image allows."""


def ridge_estimate(quadratic: Quadratic) -> Ridge:
    """The posterior mean under a white prior as wide as a third of the brightest pixel."""
    systems = Systems(replace(quadratic, nuisance=None), torch.device("cpu"), torch.float64)
    least = float(quadratic.b.abs().max()) / systems.largest
    peak = float(quadratic.dirty_image().abs().max())
    for _ in range(4):
        system = systems.at((peak / 3) ** 2, cap=100)
        image = system.solve(system.s * system.b[None], steps=6)[0]
        peak = max(least, float(image.max()))
    return Ridge(image.numpy(), peak)
