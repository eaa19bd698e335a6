from dataclasses import replace

import numpy as np
import pytest
import torch

from scoreimg import ScoreimgError
from scoreimg.vlbi.closures import form_closures
from scoreimg.vlbi.likelihood import ClosureResiduals
from scoreimg.vlbi.synthetic import crescent, observe
from tests.vlbi.arrays import STATIONS, coverage, with_gains

DOUBLE = torch.empty(0, dtype=torch.float64)


def first(count):
    return dict(list(STATIONS.items())[:count])


def residuals(closures, model):
    return ClosureResiduals(closures, DOUBLE)(torch.tensor(np.atleast_2d(model))).value.numpy()


@pytest.mark.parametrize("count", [3, 4, 5, 7])
def test_a_full_array_has_the_textbook_number_of_independent_closures(count):
    closures = form_closures(coverage([0], first(count)), 0)
    assert len(closures.phase) == (count - 1) * (count - 2) // 2
    assert len(closures.amplitude) == count * (count - 3) // 2
    for kind in filter(len, (closures.phase, closures.amplitude)):
        assert np.linalg.matrix_rank(kind.matrix.toarray()) == len(kind)


def test_a_loop_of_four_closes_where_no_triangle_does():
    vis = coverage([0], first(4))
    square = vis[~np.isin(np.char.add(vis.station1, vis.station2), ["AC", "BD"])]
    closures = form_closures(square, 0)
    assert np.abs(closures.phase.matrix.toarray()).tolist() == [[1, 1, 1, 1]]
    assert np.abs(closures.amplitude.matrix.toarray()).tolist() == [[1, 1, 1, 1]]


@pytest.mark.parametrize("seed", range(3))
def test_closures_do_not_change_under_random_station_gains(seed):
    rng = np.random.default_rng(seed)
    vis = observe(crescent, coverage(), rng)
    vis = vis[rng.random(len(vis)) < 0.7]
    model = rng.normal(size=len(vis)) + 1j * rng.normal(size=len(vis))
    plain, corrupted = (form_closures(each, 0.01) for each in (vis, with_gains(vis, rng)))
    assert residuals(corrupted, model) == pytest.approx(residuals(plain, model), abs=1e-8)


def test_gains_cancel_whichever_baselines_are_strongest():
    rng, vis = np.random.default_rng(0), coverage(range(200))
    closures = form_closures(with_gains(replace(vis, weight=rng.random(len(vis))), rng), 0)
    assert np.abs(closures.amplitude.matrix @ np.log(np.abs(closures.vis.vis))).max() < 1e-12
    assert np.exp(1j * (closures.phase.matrix @ np.angle(closures.vis.vis))) == pytest.approx(1)


def test_residuals_of_noise_are_white():
    rng = np.random.default_rng(0)
    vis = coverage([0])
    vis = replace(vis, weight=rng.uniform(0.003, 0.03, len(vis)) ** -2)
    sigma = np.sqrt(1 / vis.weight + 0.01**2)
    noisy = 1 + sigma * (rng.normal(size=(20_000, len(vis), 2)) @ [1, 1j])
    closures = form_closures(vis, floor=0.01)
    covariance = np.cov(residuals(closures, noisy)[:, : len(closures)].T)
    assert covariance == pytest.approx(np.eye(len(closures)), abs=0.04)


def test_two_stations_are_refused():
    with pytest.raises(ScoreimgError, match="at most 2 stations"):
        form_closures(coverage(stations=first(2)), 0)
