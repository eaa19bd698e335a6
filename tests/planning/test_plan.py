from dataclasses import replace

import numpy as np
import pytest

from scoreimg import Sky
from scoreimg.options.imaging import ImagingOptions
from scoreimg.planning.grid import choose_grid
from scoreimg.planning.noise import estimate_noise
from scoreimg.planning.plan import make_plan
from tests.truths import MAS, blob_observation, gaussian_source

SKY = Sky(64, 15 * MAS)


@pytest.mark.parametrize("noise", [3e-3, 1e-6])
@pytest.mark.parametrize("wrong_by", [0.29, 2.0, 1000])
def test_noise_is_found_within_3_percent_whatever_the_weights_say(wrong_by, noise):
    vis = blob_observation(noise=noise)
    found = estimate_noise(replace(vis, weight=vis.weight * wrong_by**2), SKY)
    assert found.scale == pytest.approx(wrong_by, rel=0.03)
    assert not found.baseline


def test_noisier_short_baselines_get_less_weight():
    vis = blob_observation(count=20_000)
    claimed = replace(vis, weight=vis.weight * (1 + 2 * np.exp(-vis.baseline / 1e6)) ** 2)
    repaired = estimate_noise(claimed, SKY).applied_to(claimed)
    assert np.quantile(np.abs(np.sqrt(repaired.weight / vis.weight) - 1), 0.95) < 0.06


def test_weights_are_trusted_openly_when_data_are_too_few():
    plan = make_plan(blob_observation(count=12), ImagingOptions.of(pixel="15mas", size=64))
    assert plan.noise.scale == 1
    assert "too few" in " ".join(plan.notes)


def test_field_holds_a_faint_companion_and_pixels_resolve_the_longest_baseline():
    vis = blob_observation(count=20_000)
    vis = replace(vis, vis=vis.vis + gaussian_source(vis.u, vis.v, 3e-3, -1500, 300, 5))
    sky, notes = choose_grid(vis, None, None)
    assert 1550 * MAS < sky.field_rad / 2 < 2500 * MAS
    assert sky.pixel_rad < 1 / (2 * vis.baseline.max())
    assert not notes


def test_a_grid_that_misses_emission_or_resolution_is_flagged():
    vis = blob_observation(at=(600, 0))
    assert "as far out" in choose_grid(vis, 10 * MAS, 64)[1][0]
    assert "too coarse" in choose_grid(vis, 100 * MAS, 64)[1][0]


def test_flux_scale_is_near_the_brightest_pixel():
    plan = make_plan(blob_observation(), ImagingOptions.of(pixel="15mas", size=64))
    assert plan.flux_scale_jy == pytest.approx(0.05 * 15**2 / (2 * np.pi * 40**2), rel=0.4)
