import numpy as np
import pytest
import torch

from scoreimg.posterior.prolates import analysed, prolates, synthesised
from scoreimg.posterior.tangent import Tangents, drawn
from scoreimg.priors.diffusion import Noise
from scoreimg.priors.prior import GaussianPrior

SIZE = 32
BASIS = prolates(SIZE, 3).float()


class Straight:
    """A likelihood that is its own tangent."""

    basis, start = BASIS, torch.ones(SIZE, SIZE)

    def __init__(self, count, seed):
        random = torch.Generator().manual_seed(seed)
        self.rows = torch.randn(count, len(BASIS) ** 2, generator=random)
        self.data = 5 * torch.randn(count, generator=random)
        self.dense = synthesised(self.rows, BASIS).flatten(1).double()

    def linear(self):
        return self.data, self.rows

    def follow(self, image):
        return False


def test_each_sample_has_the_system_of_its_own_dense_matrix():
    likelihoods = [Straight(7, 0), Straight(12, 1)]
    system = Tangents(likelihoods).at(0.3, np.inf)
    x = torch.randn(2, SIZE, SIZE, generator=torch.Generator().manual_seed(2))
    for n, each in enumerate(likelihoods):
        hessian, own = each.dense.T @ each.dense, x[n].flatten().double()
        solved = torch.linalg.solve(torch.eye(SIZE**2) + 0.3 * hessian, own)
        for found, expected in (
            (system.b, each.data.double() @ each.dense),
            (system.hessian(x), hessian @ own),
            (system.guess(x), solved),
        ):
            assert (found[n].flatten() - expected).norm() < 1e-4 * expected.norm()


def test_samples_under_a_gaussian_prior_fit_the_data_and_keep_the_prior_elsewhere():
    likelihood, prior = Straight(12, 0), GaussianPrior(torch.full((SIZE, SIZE), 0.25))
    skies = drawn([likelihood] * 64, prior, Noise(0, range(64), SIZE, torch.device("cpu")))
    # The data are many times as precise as the prior, so samples miss them by their noise.
    misses = analysed(skies, BASIS) @ likelihood.rows.T - likelihood.data
    assert misses.mean(0).abs().max() < 1 and misses.std() == pytest.approx(1, rel=0.4)
    assert skies.std() == pytest.approx(0.5, rel=0.15)
