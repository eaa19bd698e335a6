from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits

import scoreimg
from tests.truths import annulus, gaussian_source, with_noise

GRID = {"size": 32, "pixel": "40mas"}


def across_band_3(flux):
    """The lower sideband has the short baselines, so that a wrong index bends the flux."""
    rng = np.random.default_rng(0)
    u, v = annulus(rng, 4000, 5e4, 3e6)
    hz = np.where(np.hypot(u, v) * rng.lognormal(0, 0.7, 4000) < 8e5, 92e9, 106e9)
    sky = gaussian_source(u, v, flux, 0, 0, 70) * (hz / 1e11) ** 3.5
    return replace(with_noise(rng, u, v, sky, 2e-5), frequency_hz=hz)


def test_a_steep_spectrum_gives_the_right_index_and_flux():
    result = scoreimg.sample_posterior(across_band_3(0.02), samples=8, **GRID)
    summary = result.summary()
    index, flux = summary["spectral_index"], summary["total_flux_jy"]
    assert index["mean"] == pytest.approx(3.5, abs=3.5 * index["std"])
    assert 0.02 < index["std"] < 0.15
    truth = 0.02 * (summary["frequency_hz"] / 1e11) ** 3.5
    assert flux["mean"] == pytest.approx(truth, abs=4 * flux["std"])
    assert not result.fit.disagreements


def test_an_index_that_is_given_or_that_the_band_cannot_tell_is_not_fitted():
    assert (
        scoreimg.inspect(across_band_3(0.02), spectral_index=2, **GRID).instrument.spectral_index
        == 2
    )
    assert scoreimg.inspect(across_band_3(2e-4), **GRID).instrument.spectral_index == 0


def test_two_bands_give_a_map_of_the_index(tmp_path):
    rng = np.random.default_rng(0)
    u, v = annulus(rng, 6000, 5e4, 3e6)
    ratio = rng.choice([1, 2.3], 6000)
    east, west = (gaussian_source(u, v, 0.005, x, 0, 60) for x in (240, -240))
    vis = with_noise(rng, u, v, east * ratio**3 + west * ratio**0.5, 2e-5)
    result = scoreimg.sample_posterior(replace(vis, frequency_hz=1e11 * ratio), samples=6, **GRID)
    result.save(tmp_path)
    index, error = (fits.getdata(tmp_path / f"spectral_index{x}.fits") for x in ("", "_error"))
    assert index[16, [10, 22]] == pytest.approx([3, 0.5], abs=0.1)
    assert (error[16, [10, 22]] < 0.1).all() and np.isnan(index[2, 2])
    lower = fits.getdata(tmp_path / "lower_band/mean.fits").sum()
    assert (lower, result.mean.sum()) == pytest.approx(
        (0.01, 0.005 * (2.3**3 + 2.3**0.5)), rel=0.03
    )
