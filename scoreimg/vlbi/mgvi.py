"""Metric Gaussian variational inference (Knollmüller & Enßlin 2019), for any model of residuals.

A model maps standard normal latent vectors ξ to whitened residuals r(ξ), so that the posterior's
energy is (|r|² + |ξ|²)/2. With J = ∂r/∂ξ at the mean, MGVI takes the covariance to be the inverse
of the metric I + JᵀJ, and moves the mean to lower the energy averaged over samples.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from scoreimg.cg import conjugate_gradients
from scoreimg.vlbi.linear import Linearised, scaled
from scoreimg.vlbi.metric import Metric

Model = Callable[[Tensor], Linearised]


class Effort(NamedTuple):
    pairs: int
    newton_steps: int = 3
    cg_steps: int = 12


class Approximation(NamedTuple):
    mean: Tensor
    offsets: Tensor
    """One for each antithetic pair."""
    energy: float

    @property
    def samples(self) -> Tensor:
        return self.mean + torch.cat([self.offsets, -self.offsets])


def tempered(model: Model, power: float) -> Model:
    """The model whose likelihood is raised to `power`."""
    return lambda latent: model(latent).then(lambda r: scaled(r, math.sqrt(power)))


def iterate(
    model: Model, mean: Tensor, effort: Effort, generator: torch.Generator, points: int = 0
) -> Approximation:
    """Draw samples about `mean`, then move it. The first `points` numbers are point estimates."""
    here = model(mean[None])
    metric = sampled = Metric(here, len(mean), generator)
    if points:
        free = Linearised(
            here.value, lambda v: here.push(pad(v, (points, 0))), lambda w: here.pull(w)[:, points:]
        )
        sampled = Metric(free, len(mean) - points, generator)
    offsets = pad(sampled.draw(effort.pairs), (points, 0))
    batches = torch.cat([offsets, -offsets]).split(metric.batch)

    def average(total: Callable[[Linearised], Tensor], at: list[Linearised]) -> Tensor:
        return torch.stack([total(each).sum(0) for each in at]).sum(0) / (2 * effort.pairs)

    def evaluate(mean: Tensor) -> tuple[float, list[Linearised]]:
        at = [model(mean + batch) for batch in batches]
        chi2 = average(lambda each: each.value.double().square().sum(1), at)
        return float(chi2 + mean @ mean) / 2, at

    def curvature(v: Tensor) -> Tensor:
        return v + average(lambda each: each.pull(each.push(v.expand(len(each.value), -1))), at)

    energy, at = evaluate(mean)
    for _ in range(effort.newton_steps):
        gradient = mean + average(lambda each: each.pull(each.value), at)
        step = conjugate_gradients(
            curvature, gradient[None], metric.precondition, steps=effort.cg_steps, rtol=1e-4
        ).x[0]
        for halvings in range(12):
            at.clear()
            trial = mean - step / 2**halvings
            trial_energy, at = evaluate(trial)
            if trial_energy < energy:
                mean, energy = trial, trial_energy
                break
        else:
            break
    return Approximation(mean, offsets, energy)
