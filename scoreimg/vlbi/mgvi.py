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
from scoreimg.workers import this_worker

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
    """Draw samples about `mean`, then move it. The first `points` numbers are point estimates.

    Each worker draws and evaluates its own pairs. What steers the loops is a sum over workers or
    the leader's, so rounding cannot send them different ways.
    """
    worker = this_worker()
    share, mean = slice(worker.rank, None, worker.count), worker.leaders(mean)
    here = model(mean[None])
    metric = sampled = Metric(here, len(mean), generator)
    if points:
        free = Linearised(
            here.value, lambda v: here.push(pad(v, (points, 0))), lambda w: here.pull(w)[:, points:]
        )
        sampled = Metric(free, len(mean) - points, generator)
    offsets = worker.summed(pad(sampled.draw(effort.pairs, share), (points, 0)))
    mine = torch.cat([offsets[share], -offsets[share]])
    batches = mine.split(metric.batch) if len(mine) else ()

    def average(term: Callable[[Linearised], Tensor], at: list[Linearised], like: Tensor) -> Tensor:
        total = sum((term(each).sum(0) for each in at), torch.zeros_like(like))
        return worker.summed(total) / (2 * effort.pairs)

    def evaluate(mean: Tensor) -> tuple[float, list[Linearised]]:
        at, norm = [model(mean + batch) for batch in batches], (mean @ mean).double()
        chi2 = average(lambda each: each.value.double().square().sum(1), at, norm)
        return float(chi2 + norm) / 2, at

    def curvature(v: Tensor) -> Tensor:
        return v + average(lambda each: each.pull(each.push(v.expand(len(each.value), -1))), at, v)

    def precondition(v: Tensor) -> Tensor:
        return worker.leaders(metric.precondition(v))

    energy, at = evaluate(mean)
    for _ in range(effort.newton_steps):
        gradient = mean + average(lambda each: each.pull(each.value), at, mean)
        step = conjugate_gradients(
            curvature, gradient[None], precondition, steps=effort.cg_steps, rtol=1e-4
        )[0]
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
