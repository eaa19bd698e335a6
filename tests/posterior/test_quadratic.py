from collections import Counter

import numpy as np
import pytest
import torch

from scoreimg import Sky
from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.planning.reduction import exact_rows
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.solver import Systems
from tests.truths import MAS, annulus, fourier_matrix, with_noise

SKY = Sky(40, 10 * MAS)
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def dense():
    rng = np.random.default_rng(0)
    # The longest baselines are beyond the grid's Nyquist frequency.
    u, v = annulus(rng, 900, 3e5, 1.3e7)
    matrix = fourier_matrix(SKY.size, SKY.pixel_rad, u, v)
    vis = with_noise(rng, u, v, matrix @ rng.random(SKY.size**2), 0.5)
    weighted = matrix.conj().T * vis.weight
    return vis, matrix, (weighted @ matrix).real, (weighted @ vis.vis).real


def test_hessian_gradient_and_chi2_equal_the_dense_ones(dense):
    vis, matrix, hessian, b = dense
    quadratic = Quadratic.of([vis[:400], vis[400:]], SKY)
    x = np.random.default_rng(1).normal(size=(1, 40, 40))
    product = quadratic.hessian(torch.from_numpy(x)).numpy().ravel()
    np.testing.assert_allclose(product, hessian @ x.ravel(), atol=1e-6)
    np.testing.assert_allclose(quadratic.b.numpy().ravel(), b, atol=1e-6)
    chi2 = vis.weight @ np.abs(vis.vis - matrix @ x.ravel()) ** 2 / (2 * len(vis))
    assert quadratic.chi2(torch.from_numpy(x)).item() == pytest.approx(chi2, rel=1e-8)


def test_averaging_neighbouring_channels_keeps_the_signal_and_the_noise():
    rng = np.random.default_rng(2)
    u, v = (np.outer(x, np.linspace(1, 1.004, 40)).ravel() for x in annulus(rng, 100, 3e5, 5e6))
    matrix, x = fourier_matrix(SKY.size, SKY.pixel_rad, u, v), rng.random((40, 40)) ** 40
    vis = with_noise(rng, u, v, matrix @ x.ravel(), 0.05)
    averaged = list(exact_rows([vis], Field(SKY), Instrument(), None, Counter()))
    assert sum(map(len, averaged)) < len(vis) / 5
    quadratic, weighted = Quadratic.of(averaged, SKY), matrix.conj().T * vis.weight
    signal = (weighted @ (matrix @ x.ravel())).real
    error = quadratic.hessian(torch.from_numpy(x)).numpy().ravel() - signal
    assert np.abs(error).max() < 1e-4 * signal.max()
    error = quadratic.b.numpy().ravel() - (weighted @ vis.vis).real
    assert error.std() < 0.01 * np.sqrt(vis.weight.sum())


def test_size_of_the_likelihood_does_not_grow_with_the_data(dense):
    few, many = (Quadratic.of([dense[0][:rows]], SKY) for rows in (9, 900))
    assert few.beams.shape == many.beams.shape


def test_uncapped_solve_equals_the_dense_solve(dense):
    vis, _, hessian, b = dense
    system = Systems(Quadratic.of([vis], SKY), CPU, torch.float64).at(0.3, np.inf)
    solved = system.solve(system.b[None], steps=200, rtol=1e-10).numpy().ravel()
    expected = np.linalg.solve(np.eye(1600) + 0.3 * hessian, b)
    assert np.linalg.norm(solved - expected) < 1e-3 * np.linalg.norm(expected)


def test_capped_precision_stays_near_its_cap(dense):
    system = Systems(Quadratic.of([dense[0]], SKY), CPU, torch.float64).at(1e4, 100)
    capped = system.hessian(torch.eye(1600, dtype=torch.float64).view(-1, 40, 40)).view(1600, -1)
    eigenvalues = 1e4 * torch.linalg.eigvalsh(capped)
    assert eigenvalues[0] > -1e-6
    assert 90 < eigenvalues[-1] < 300
