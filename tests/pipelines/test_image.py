import json
from dataclasses import replace

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.wcs import WCS
from scipy import ndimage

import scoreimg
from scoreimg.visibilities.target import Target
from scoreimg.visibilities.transform import predict
from tests.hd142527 import assert_is_the_horseshoe
from tests.truths import blob_observation, gaussian_source

QUICK = {"pixel": "20mas", "size": 32, "samples": 2, "steps": 12}


@pytest.mark.parametrize("sigma_mas", [0, pytest.param(40, marks=pytest.mark.slow)])
def test_off_centre_source_has_its_place_and_flux(sigma_mas, tmp_path):
    vis = blob_observation(at=(313, -171), sigma_mas=sigma_mas)
    scoreimg.sample_posterior(vis, samples=4).save(tmp_path)
    median, header = fits.getdata(tmp_path / "median.fits", header=True)
    row, column = ndimage.center_of_mass(np.where(median > 0.02 * median.max(), median, 0))
    place = WCS(header).celestial.pixel_to_world(column, row)
    offset = place.ra.wrap_at("180d").mas - 313, place.dec.mas + 171
    flux = fits.getdata(tmp_path / "samples.fits").sum((1, 2)).mean()
    assert np.hypot(*offset) < 2
    assert flux == pytest.approx(0.05, rel=0.02)
    assert fits.getdata(tmp_path / "mean.fits").sum() == pytest.approx(flux, rel=1e-4)
    if sigma_mas:  # Samples spread a point differently, so their median does not keep its flux.
        assert median.sum() == pytest.approx(0.05, rel=0.02)
    assert header["BUNIT"] == "Jy/pixel"
    assert header["CDELT1"] < 0 < header["CDELT2"]


def test_files_hold_the_samples_and_their_statistics(tmp_path):
    vis = replace(blob_observation(), target=Target("<b>Å</b>", 200.0, -40.0))
    result = scoreimg.sample_posterior(vis, **QUICK | {"pixel": 0.02 * units.arcsec, "samples": 24})
    result.save(tmp_path)
    samples, header = fits.getdata(tmp_path / "samples.fits", header=True)
    np.testing.assert_array_equal(samples, result.samples)
    np.testing.assert_allclose(WCS(header).celestial.wcs_pix2world([[16, 16]], 0), [[200, -40]])
    ranked = np.sort(samples, 0)
    # The 4th and 21st of 24 cut off 16% each.
    np.testing.assert_allclose(fits.getdata(tmp_path / "spread.fits"), ranked[20] - ranked[3], 1e-3)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["settings"]["pixel"] == "20 mas"
    assert summary["fit"]["chi2"] == pytest.approx(1, abs=0.05)
    assert "<b>" not in (tmp_path / "report.html").read_text()
    with pytest.raises(scoreimg.ScoreimgError, match="exists"):
        result.save(tmp_path)


@pytest.mark.slow
def test_emission_that_overflows_a_given_field_is_reported_as_a_bad_fit():
    assert not scoreimg.sample_posterior(blob_observation(), **QUICK).fit.disagreements
    wide = blob_observation(sigma_mas=400, flux=0.5)
    assert "disagree" in scoreimg.sample_posterior(wide, noise_scale=1, **QUICK).notes[0]


def test_save_never_replaces_the_data(tmp_path):
    made = scoreimg.simulate(size=32, hours=0.2)
    made.save(tmp_path)
    with pytest.raises(scoreimg.ScoreimgError, match="input"):
        scoreimg.simulate(size=32, like=tmp_path / "visibilities.npz").save(tmp_path, True)
    data = (tmp_path / "visibilities.npz").rename(tmp_path / "residual_vis.npz")
    with pytest.raises(scoreimg.ScoreimgError, match="input"):
        scoreimg.sample_posterior(data, **QUICK).save(tmp_path, overwrite=True)
    np.testing.assert_array_equal(scoreimg.read(data).vis, made.vis.vis)


@pytest.mark.slow
def test_pure_noise_gives_an_empty_image():
    result = scoreimg.sample_posterior(blob_observation(flux=0), samples=3)
    assert np.abs(result.median).max() < 1e-4
    assert not result.fit.disagreements


@pytest.mark.parametrize("depth", [1e3, 1e5])
def test_a_point_source_of_any_depth_is_fitted_to_the_noise(depth):
    noise = blob_observation(flux=0)
    flux = depth * noise.weight.sum() ** -0.5
    vis = replace(noise, vis=noise.vis + gaussian_source(noise.u, noise.v, flux, 53, -31, 0))
    result = scoreimg.sample_posterior(vis, samples=4)
    assert result.plan.noise.scale == pytest.approx(1, abs=0.05)
    assert result.fit.chi2 == pytest.approx(1, abs=0.1)
    assert result.flux_jy.mean() == pytest.approx(flux, rel=20 / depth)


def test_three_visibilities_are_fitted_and_leave_the_flux_open():
    result = scoreimg.sample_posterior(blob_observation(flux=5)[:3], samples=8, size=64)
    assert result.fit.chi2 < 4
    assert result.flux_jy.std() > 0.03 * 5


@pytest.mark.parametrize(
    ("column", "named"), [("u", "baseline"), ("weight", "weight"), ("vis", "amplitude")]
)
def test_a_placeholder_in_one_row_is_refused_by_name(column, named):
    vis = blob_observation()
    getattr(vis, column)[7] = 1e30
    with pytest.raises(scoreimg.ScoreimgError, match=f"in 1 of .* rows the {named}"):
        scoreimg.inspect(vis)


@pytest.mark.slow
def test_hd142527_is_the_horseshoe_that_clean_finds_and_predicts_held_out_visibilities(real_data):
    """Each fifth in turn: the χ² of any one of them scatters by 0.03."""
    vis = scoreimg.read(real_data / "alma/hd142527/band9.npz")
    fifth = np.random.default_rng(0).permutation(len(vis)) * 5 // len(vis)
    chi2 = []
    for held in range(5):
        result, test = scoreimg.sample_posterior(vis[fifth != held], samples=2), vis[fifth == held]
        assert_is_the_horseshoe(result, real_data)
        assert result.plan.noise.scale == pytest.approx(2.0, abs=0.1)
        model = predict(result.samples.mean(0), result.sky, test.u, test.v)
        chi2.append(np.mean(test.weight / 2.0**2 * np.abs(test.vis - model) ** 2) / 2)
    assert np.mean(chi2) < 1.06
