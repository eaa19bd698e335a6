import numpy as np
import pytest
import torch

from scoreimg.vlbi.linear import Linearised
from scoreimg.vlbi.mgvi import Effort, iterate, tempered
from tests.torchrun import in_two_processes
from tests.vlbi import shared_fit


def linear_problem(data, dimension, stiffest, dtype=torch.float64):
    rng, rank = np.random.default_rng(0), min(data, dimension)
    left, right = (np.linalg.qr(rng.normal(size=(n, rank)))[0] for n in (data, dimension))
    matrix = left * np.geomspace(stiffest, 0.01, rank) @ right.T
    observed = matrix @ rng.normal(size=dimension) + rng.normal(size=data)
    a, d = torch.tensor(matrix, dtype=dtype), torch.tensor(observed, dtype=dtype)

    def model(latent):
        return Linearised(latent @ a.T - d, lambda v: v @ a.T, lambda w: w @ a)

    return model, matrix, observed


def fit(model, dimension, pairs, points=0, dtype=torch.float64):
    start, generator = torch.zeros(dimension, dtype=dtype), torch.Generator().manual_seed(0)
    return iterate(model, start, Effort(pairs, 6, 50), generator, points)


def whitened_covariance(offsets, metric):
    white = offsets.double().numpy() @ np.linalg.cholesky(metric)
    return white.T @ white / len(white)


@pytest.mark.parametrize(("data", "dimension", "power"), [(8, 20, 1), (150, 12, 1), (8, 20, 0.01)])
def test_mgvi_equals_the_exact_posterior_of_a_linear_problem(data, dimension, power):
    model, matrix, observed = linear_problem(data, dimension, 100)
    found = fit(tempered(model, power), dimension, 8000)
    metric = np.eye(dimension) + power * matrix.T @ matrix
    exact = np.linalg.solve(metric, power * matrix.T @ observed)
    assert found.mean.numpy() == pytest.approx(exact, abs=1e-6)
    assert found.samples.mean(0).numpy() == pytest.approx(exact, abs=1e-6)
    assert whitened_covariance(found.offsets, metric) == pytest.approx(np.eye(dimension), abs=0.06)


def test_samples_keep_their_spread_along_very_stiff_directions_in_single_precision():
    model, matrix, _ = linear_problem(200, 300, 3000, torch.float32)
    offsets = fit(model, 300, 400, dtype=torch.float32).offsets
    _, singular, directions = np.linalg.svd(matrix, full_matrices=False)
    white = offsets.double().numpy() @ directions.T * np.hypot(1, singular)
    assert white.std(0) == pytest.approx(1, abs=0.15)


def test_two_processes_give_the_samples_of_one(tmp_path):
    in_two_processes(shared_fit.__file__, tmp_path)
    alone = [shared_fit.fitted(pairs, "cpu") for pairs in shared_fit.PAIRS]
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), alone, atol=1e-6, rtol=0)


def test_point_estimates_are_fitted_but_not_sampled():
    model, matrix, observed = linear_problem(8, 12, 30)
    found = fit(model, 12, 8000, points=3)
    metric = np.eye(12) + matrix.T @ matrix
    assert found.mean.numpy() == pytest.approx(
        np.linalg.solve(metric, matrix.T @ observed), abs=1e-6
    )
    assert not found.offsets[:, :3].any()
    conditional = whitened_covariance(found.offsets[:, 3:], metric[3:, 3:])
    assert conditional == pytest.approx(np.eye(9), abs=0.06)
