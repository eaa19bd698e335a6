"""The rival: the best non-negative total-variation image, chosen by looking at the truth."""

import numpy as np
import torch
from scipy.optimize import minimize
from skies import relative_error

from scoreimg.posterior.likelihood import Likelihood

_SOFTENING = 1e-3  # of the peak; rounds the norm's corner for L-BFGS


def best_total_variation(likelihood: Likelihood, truth: np.ndarray) -> np.ndarray:
    """Search the strength in steps of √2, outwards from a first guess, until the error rises."""
    likelihood, target = likelihood.in_units_of(truth.max()), truth / truth.max()
    guess = 4 * likelihood.total_weight**0.5
    images = {0: _solve(likelihood, guess, np.zeros_like(target), 500)}
    while True:
        best = min(images, key=lambda step: relative_error(images[step], target))
        untried = [step for step in (best - 1, best + 1) if step not in images]
        if not untried:
            return images[best] * truth.max()
        images[untried[0]] = _solve(likelihood, guess * 2 ** (untried[0] / 2), images[best], 200)


def _solve(likelihood: Likelihood, strength: float, start: np.ndarray, steps: int) -> np.ndarray:
    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        x = torch.from_numpy(flat).view(start.shape).requires_grad_()
        slopes = x.diff(dim=0)[:, :-1] ** 2 + x.diff(dim=1)[:-1] ** 2
        penalty = strength * (slopes + _SOFTENING**2).sqrt().sum()
        penalty.backward()
        with torch.no_grad():
            blurred = likelihood.hessian(x)
            misfit = (x * (blurred / 2 - likelihood.b)).sum() + likelihood.c / 2
            return float(misfit + penalty), (blurred - likelihood.b + x.grad).numpy().ravel()

    settings = {"maxiter": steps, "maxcor": 5, "ftol": 1e-12}
    bounds = [(0, None)] * start.size
    found = minimize(
        cost, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=settings
    )
    return found.x.reshape(start.shape)
