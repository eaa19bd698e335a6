"""The parts of the likelihood that a score prior is given."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.vlbi.amplitudes import AmplitudeResiduals
from scoreimg.vlbi.closures import form_closures
from scoreimg.vlbi.field import HYPERPARAMETERS
from scoreimg.vlbi.outliers import down_weighted
from scoreimg.vlbi.synthetic import miscalibrated
from scoreimg.vlbi.variation import Variation
from tests.vlbi.arrays import coverage, with_gains


def noisy_point(rng, hours=range(24)):
    vis = coverage(hours, sigma=0.01)
    return replace(vis, vis=vis.vis + rng.normal(0, 0.01, (len(vis), 2)) @ [1, 1j])


def test_planes_vary_about_their_mean_with_the_right_derivatives():
    problem, _ = pose(coverage([0, 24, 150]), MovieOptions.of(size=16))
    field = replace(problem.model(16).field, like=torch.empty(0, dtype=torch.float64))
    variation = Variation(field, torch.zeros(HYPERPARAMETERS).double())
    random = torch.Generator().manual_seed(0)
    at, change = 3 * torch.randn(2, field.dimension - HYPERPARAMETERS, generator=random).double()
    log = variation(at)
    assert log.value.std() > 0.1 and log.value.exp().mean(1).numpy() == pytest.approx(1)
    slope = (variation(at + 1e-6 * change).value - log.value) / 1e-6
    assert (log.push(change[None]) - slope).norm() < 1e-4 * slope.norm()
    assert torch.isclose(log.pull(slope)[0] @ change, slope.square().sum(), rtol=1e-4)
    assert torch.allclose(variation.at(field.frame, field.band, at), log.value[0])


@pytest.mark.parametrize("error", [0.1, 0.3])
def test_amplitude_residuals_are_white_whatever_the_size_of_the_gain_errors(error):
    rng = np.random.default_rng(0)
    vis = miscalibrated(noisy_point(rng), rng, error)
    truth = torch.ones(len(vis), dtype=torch.complex128)
    residuals = AmplitudeResiduals(form_closures(vis, 0), np.zeros(len(vis), int), truth)
    assert residuals(truth[None]).value.square().mean() == pytest.approx(1, abs=0.2)
    assert torch.allclose(residuals(7 * truth[None]).value, residuals(truth[None]).value)


def test_only_a_corrupt_average_is_down_weighted_whatever_the_gains():
    rng = np.random.default_rng(1)
    vis = noisy_point(rng, range(6))
    vis.vis[40] *= 0.6 * np.exp(0.5j)
    closures = form_closures(with_gains(vis, rng), 0.01)
    mended = down_weighted(closures, torch.ones(1, len(vis), dtype=torch.complex128), 0.01)
    raised = mended.variance / closures.variance
    assert raised[40] > 20 and raised[40] > 5 * np.delete(raised, 40).max()
    assert np.mean(raised > 1.001) < 0.1
