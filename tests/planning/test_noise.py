"""The noise that is reported is the true one, whatever the weights say."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import scoreimg
from scoreimg import Visibilities
from scoreimg.visibilities.copies import without_copies
from tests.selfcal.arrays import coverage, observed, two_blobs
from tests.truths import annulus, blob_observation, gaussian_source

GRID = {"pixel": "15mas", "size": 48, "gains": "off"}


def spectra(kernel, channels=32, named=True):
    """Unit noise in each channel, smoothed by `kernel`; and the true error of a point's flux."""
    rng, hz = np.random.default_rng(0), 230e9 + 15e6 * np.arange(channels)
    u, v = (np.outer(x, hz / 230e9).ravel() for x in annulus(rng, 1500, 5e4, 3e6))
    white = rng.normal(size=(1500, channels, 2)) @ [1, 1j]
    kernel = np.array(kernel) / np.linalg.norm(kernel)
    noise = ndimage.convolve1d(np.pad(white, [(0, 0), (4, 4)], "wrap"), kernel)[:, 4:-4]
    data = gaussian_source(u, v, 5, 0, 0, 40) + noise.ravel()
    vis = Visibilities(u, v, data, np.ones(u.size), np.tile(hz, 1500) if named else None)
    return vis, np.linalg.norm(np.convolve(np.ones(channels), kernel)) / channels / 1500**0.5


@pytest.mark.parametrize("kernel", [[1], [1, 2, 1], [1, 4, 6, 4, 1]])
@pytest.mark.parametrize("named", [True, False])
def test_smoothed_channels_are_counted_in_any_order(kernel, named):
    vis, truth = spectra(kernel, named=named)
    plan = scoreimg.inspect(vis[np.random.default_rng(1).permutation(len(vis))], **GRID)
    assert plan.noise_jy == pytest.approx(truth, rel=0.04)
    assert (plan.noise.scale, plan.noise.thermal) == pytest.approx((1, 1), abs=0.02)


def test_noisy_edge_channels_get_their_own_weight_and_are_no_outliers():
    vis, truth = spectra([1])
    edge = np.isin(np.arange(len(vis)) % 32, [0, 31])
    plan = scoreimg.inspect(replace(vis, weight=np.where(edge, 400.0, 1)), **GRID)
    assert plan.noise_jy == pytest.approx(truth, rel=0.03)
    assert plan.summary()["outliers"] == 0


def test_each_antenna_gets_its_own_noise():
    rows, rng = coverage(20, hours=4), np.random.default_rng(0)
    vis = observed(rows, two_blobs(rows), rng)
    claimed = replace(vis, weight=vis.weight * rng.lognormal(0, 1, 20)[vis.stations[1]].prod(0))
    mended = scoreimg.inspect(claimed, **GRID).noise.applied_to(claimed)
    assert np.quantile(np.abs(np.sqrt(mended.weight / vis.weight) - 1), 0.95) < 0.08


@pytest.fixture(scope="module", params=["single", "averaged"])
def clean(request):
    vis = spectra([1])[0] if request.param == "averaged" else blob_observation(count=20_000)
    return vis, scoreimg.inspect(vis)


@pytest.mark.slow
@pytest.mark.parametrize("sigmas", [12, 100, 1e5])
def test_outliers_are_counted_and_cost_nothing(sigmas, clean):
    vis, expected = replace(clean[0], vis=clean[0].vis.copy()), clean[1]
    rng = np.random.default_rng(2)
    rows = rng.choice(len(vis), 40, replace=False)
    vis.vis[rows] += sigmas * np.exp(2j * np.pi * rng.random(40)) / np.sqrt(vis.weight[rows])
    plan = scoreimg.inspect(vis)
    assert plan.summary()["outliers"] == pytest.approx(40, abs=4)
    assert plan.noise_jy == pytest.approx(expected.noise_jy, rel=0.01)
    assert plan.flux_scale_jy / plan.sky.pixel_rad**2 == pytest.approx(
        expected.flux_scale_jy / expected.sky.pixel_rad**2, rel=0.15
    )


def test_wild_weights_are_counted_and_do_not_shrink_the_error_bars():
    vis = blob_observation()
    vis.weight[[5, 900, 2000]] *= 1e6
    result = scoreimg.sample_posterior(vis, samples=4, **GRID)
    assert result.summary()["wild_weights"] == 3
    assert result.plan.noise_jy == pytest.approx(1e-4, rel=0.03)
    assert result.flux_jy.mean() == pytest.approx(0.05, rel=0.02)


def test_the_bright_ridge_of_an_edge_on_disk_is_no_outlier():
    vis = blob_observation(flux=0, count=8000)
    ridge = gaussian_source(30 * vis.u, vis.v, 2, 0, 0, 3)
    assert scoreimg.inspect(replace(vis, vis=vis.vis + ridge)).summary()["outliers"] == 0


@pytest.mark.parametrize("source", [-1, 1])
def test_of_two_baselines_with_the_same_data_the_copy_is_dropped(source):
    vis, copies = blob_observation(), np.arange(10, 3000, 7)
    vis.vis[copies] = vis.vis[copies + source]
    kept = without_copies(vis)
    assert kept.dropped == len(copies)
    np.testing.assert_array_equal(kept.u, np.delete(vis.u, copies))
