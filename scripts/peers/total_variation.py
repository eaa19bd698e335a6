"""The rival: the best non-negative total-variation image, chosen by looking at the truth."""

import numpy as np
import torch
from scipy.optimize import minimize
from skies import in_units_of, relative_error

from scoreimg.posterior.quadratic import Quadratic
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities

_SOFTENING = 1e-3  # of the peak; rounds the norm's corner for L-BFGS


def best_total_variation(vis: Visibilities, sky: Sky, truth: np.ndarray) -> np.ndarray:
    """Search the strength in steps of √2, outwards from a first guess, until the error rises."""
    quadratic, target = Quadratic.of([in_units_of(vis, truth.max())], sky), truth / truth.max()
    guess = 4 * quadratic.total_weight**0.5
    images = {0: _solve(quadratic, guess, np.zeros_like(target), 500)}
    while True:
        best = min(images, key=lambda step: relative_error(images[step], target))
        untried = [step for step in (best - 1, best + 1) if step not in images]
        if not untried:
            return images[best] * truth.max()
        images[untried[0]] = _solve(quadratic, guess * 2 ** (untried[0] / 2), images[best], 200)


def _solve(quadratic: Quadratic, strength: float, start: np.ndarray, steps: int) -> np.ndarray:
    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        x = torch.from_numpy(flat).view(start.shape).requires_grad_()
        slopes = x.diff(dim=0)[:, :-1] ** 2 + x.diff(dim=1)[:-1] ** 2
        penalty = strength * (slopes + _SOFTENING**2).sqrt().sum()
        penalty.backward()
        with torch.no_grad():
            blurred = quadratic.hessian(x)
            misfit = (x * (blurred / 2 - quadratic.b)).sum() + quadratic.c / 2
            return float(misfit + penalty), (blurred - quadratic.b + x.grad).numpy().ravel()

    settings = {"maxiter": steps, "maxcor": 5, "ftol": 1e-12}
    bounds = [(0, None)] * start.size
    found = minimize(
        cost, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=settings
    )
    return found.x.reshape(start.shape)
