from dataclasses import replace

import numpy as np
import pytest

import scoreimg
from scoreimg.planning import observation
from tests.truths import MAS, blob_observation, gaussian_source

GRID = {"pixel": "15mas", "size": 64}


def estimate_noise(vis):
    return scoreimg.inspect(vis, **GRID).noise


@pytest.mark.parametrize("noise", [3e-3, 1e-6])
@pytest.mark.parametrize("wrong_by", [0.29, 2.0, 1000])
def test_noise_is_found_within_3_percent_whatever_the_weights_say(wrong_by, noise):
    vis = blob_observation(noise=noise)
    found = estimate_noise(replace(vis, weight=vis.weight * wrong_by**2))
    assert found.scale == pytest.approx(wrong_by, rel=0.03)
    assert not found.by_baseline


def test_noisier_short_baselines_get_less_weight():
    vis = blob_observation(count=20_000)
    claimed = replace(vis, weight=vis.weight * (1 + 2 * np.exp(-vis.baseline / 1e6)) ** 2)
    repaired = estimate_noise(claimed).applied_to(claimed)
    assert np.quantile(np.abs(np.sqrt(repaired.weight / vis.weight) - 1), 0.95) < 0.06


def test_each_window_gets_its_own_noise():
    vis = blob_observation(count=20_000)
    window = np.arange(len(vis)) % 3
    claimed = replace(vis, window=window, weight=vis.weight * (0.3 + window) ** 2)
    repaired = estimate_noise(claimed).applied_to(claimed)
    np.testing.assert_allclose(np.sqrt(repaired.weight / vis.weight), 1, atol=0.03)


def test_weights_are_trusted_openly_when_data_are_too_few():
    plan = scoreimg.inspect(blob_observation(count=12), **GRID)
    assert plan.noise.scale == 1
    assert "too few" in " ".join(plan.notes)


def test_field_holds_a_bright_companion_and_pixels_resolve_the_longest_baseline():
    vis = blob_observation(count=20_000)
    vis = replace(vis, vis=vis.vis + gaussian_source(vis.u, vis.v, 2e-2, -1500, 300, 5))
    sky = scoreimg.inspect(vis).sky
    place = sky.wcs().wcs_world2pix([[0, 0], [360 - 1.5 / 3600, 0.3 / 3600]], 0)
    assert place.min() > 5 and place.max() < sky.size - 5
    assert sky.field_rad < 3000 * MAS
    assert sky.pixel_rad < 1 / (2 * vis.baseline.max())


@pytest.mark.slow
def test_a_grid_that_misses_emission_or_resolution_is_flagged():
    vis = blob_observation(sigma_mas=200)
    assert "times as wide" in scoreimg.inspect(vis, pixel="5mas", size=64).notes[0]
    assert "too coarse" in scoreimg.inspect(vis, pixel="100mas", size=64).notes[0]


def test_flux_scale_is_near_the_brightest_pixel():
    plan = scoreimg.inspect(blob_observation(), **GRID)
    assert plan.flux_scale_jy == pytest.approx(0.05 * 15**2 / (2 * np.pi * 40**2), rel=0.4)


def test_rows_that_are_exactly_zero_are_dropped_and_counted():
    vis = blob_observation()
    vis.vis[::10], vis.u[::50], vis.v[::50], vis.weight[1] = 0, 0, 0, -1
    vis.vis[::100] = 7  # as an autocorrelation holds
    result = scoreimg.sample_posterior(vis, samples=4, **GRID)
    assert sorted(result.summary()["dropped_rows_by_cause"].values()) == [1, 80, 320]
    assert result.flux_jy.mean() == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize("column", ["u", "weight", "vis"])
def test_a_placeholder_beyond_the_preview_is_refused(column, monkeypatch):
    monkeypatch.setattr(observation, "PREVIEW_ROWS", 500)
    vis = blob_observation()
    getattr(vis, column)[0] = 1e30  # which draws the ticket 0.64
    with pytest.raises(scoreimg.ScoreimgError, match="in 1 of 4000 rows"):
        scoreimg.inspect(vis, **GRID)


@pytest.mark.slow
def test_two_bands_share_an_image_only_with_a_spectral_index():
    vis = blob_observation()
    vis = replace(vis, frequency_hz=np.where(np.arange(len(vis)) % 2, 345e9, 697e9))
    assert scoreimg.inspect(vis, **GRID).summary()["dropped_rows_by_cause"] == {
        "of another band": 2000
    }
    plan = scoreimg.inspect(vis, spectral_index=0, **GRID)
    assert plan.noise.scale == pytest.approx(1, abs=0.03)


def test_baselines_in_the_wrong_unit_are_named():
    vis = blob_observation()
    with pytest.raises(scoreimg.ScoreimgError, match="under 100 wavelengths; check --uv-unit"):
        scoreimg.inspect(replace(vis, u=vis.u / 1e6, v=vis.v / 1e6))
