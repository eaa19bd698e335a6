"""Point sources, asked for or found: fluxes that rest on the data, and not on the prior."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from scipy import special

import scoreimg
from scoreimg.visibilities.transform import predict
from tests.cli.running import run
from tests.truths import MAS, annulus, gaussian_source, with_noise

NOISE, GRID = 2e-5, {"size": 32, "pixel": "40mas"}
PLACE = "10mas,-330mas"


def disk_and_point(sigmas, seed=0):
    rng = np.random.default_rng(seed)
    u, v = annulus(rng, 4000, 5e4, 3e6)
    sky = gaussian_source(u, v, 0.01, 0, 0, 70) + gaussian_source(u, v, sigmas * NOISE, 10, -330, 0)
    return with_noise(rng, u, v, sky, NOISE)


def best_fit(vis):
    """The point's flux and its error, by least squares, for one who knows the disk."""
    unit = gaussian_source(vis.u, vis.v, 1, 10, -330, 0)
    left = vis.vis - gaussian_source(vis.u, vis.v, 0.01, 0, 0, 70)
    return np.vdot(unit, vis.weight * left).real / vis.weight.sum(), vis.weight.sum() ** -0.5


@pytest.mark.parametrize(
    "sigmas",
    [pytest.param(-3, marks=pytest.mark.slow), 4, pytest.param(1e5, marks=pytest.mark.slow)],
)
def test_a_point_has_the_flux_that_the_data_give_it_and_is_in_the_images(sigmas):
    vis = disk_and_point(sigmas)
    result = scoreimg.sample_posterior(vis, point=PLACE, samples=48, **GRID)
    (found,), (flux, error) = result.summary()["sources"], best_fit(vis)
    assert (found["east_arcsec"], found["north_arcsec"]) == pytest.approx((0.01, -0.33))
    assert found["flux_jy"]["mean"] == pytest.approx(flux, abs=0.5 * error)
    assert 0.97 < found["flux_jy"]["std"] / error < 1.3
    near = result.samples[:, 7:9, 15:17].sum((1, 2), dtype=float)
    assert near.mean() == pytest.approx(flux, abs=0.7 * error)
    assert near.std() == pytest.approx(error, rel=0.3)
    assert result.flux_jy.mean() == pytest.approx(0.01 + flux, abs=3e-4)
    assert result.mean.min() > min(flux, 0) - 0.3 * error
    assert not result.fit.disagreements
    assert ("at 3σ" in " ".join(result.notes)) == (sigmas < 0)


@pytest.mark.slow
@pytest.mark.parametrize("sigmas", [9, 1e5])
def test_a_significant_point_is_found_unasked_and_leaves_no_hole(sigmas):
    vis = disk_and_point(sigmas)
    result = scoreimg.sample_posterior(vis, samples=8, **GRID)
    (found,), (flux, error) = result.summary()["sources"], best_fit(vis)
    assert found["model"] == "point"
    place = found["east_arcsec"], found["north_arcsec"]
    assert place == pytest.approx((0.01, -0.33), abs=0.15 / sigmas)
    assert found["flux_jy"]["mean"] == pytest.approx(flux, abs=error)
    assert 0.97 < found["flux_jy"]["std"] / error < 1.5
    assert result.flux_jy.mean() == pytest.approx(0.01 + flux, abs=3e-4)
    assert result.mean.min() > -0.3 * error
    assert not result.fit.disagreements


@pytest.mark.parametrize("sky", ["empty", "thin ring", "barely resolved", "a faint knot"])
def test_what_is_no_point_is_not_listed_as_one(sky):
    vis = disk_and_point(0)
    signal = {
        "empty": 0,
        "thin ring": 0.03 * special.j0(2 * np.pi * np.hypot(vis.u, 0.6 * vis.v) * 400 * MAS),
        "barely resolved": gaussian_source(vis.u, vis.v, 0.02, 0, 0, 45),
        "a faint knot": gaussian_source(vis.u, vis.v, 40 * NOISE, 100, 0, 22),
    }[sky]
    vis = with_noise(np.random.default_rng(1), vis.u, vis.v, signal + 0j * vis.u, NOISE)
    assert not scoreimg.inspect(vis, **GRID).field.sources


@pytest.fixture(scope="module")
def core_on_a_disk():
    """Its posterior, and the mean amplitude of its gains."""
    made = scoreimg.simulate(size=32, hours=0.2, flux="5mJy", noise="20uJy", seed=3)
    vis, (names, (first, second)) = made.vis, made.vis.stations
    core = gaussian_source(vis.u, vis.v, 1.0, 3, 2, 0)
    gains = np.exp(np.random.default_rng(0).normal(size=(len(names), 2)) @ [0.02, 0.1j])
    log = np.log(gains[first] * gains[second].conj())
    signal = core + predict(made.truth, made.sky, vis.u, vis.v)
    vis = replace(vis, vis=vis.vis + core + signal * np.expm1(log))
    return scoreimg.sample_posterior(vis, samples=12), np.exp(log.real.mean())


@pytest.mark.slow
def test_a_bright_core_is_calibrated_on(core_on_a_disk):
    result, scale = core_on_a_disk
    (found,) = (each for each in result.sources if each.source.point)
    assert not result.fit.disagreements
    assert found.flux_jy["mean"] == pytest.approx(scale, abs=4 * found.error_jy)


@pytest.mark.slow
def test_a_faint_disk_under_a_bright_core_keeps_its_flux(core_on_a_disk):
    result, scale = core_on_a_disk
    assert result.flux_jy.mean() == pytest.approx(1.005 * scale, abs=4.5 * result.flux_jy.std())


@pytest.mark.slow
def test_points_are_repeatable_may_lie_outside_and_survive_extension(tmp_path):
    vis = disk_and_point(20)
    np.savez(tmp_path / "a.npz", u=vis.u, v=vis.v, Vis=vis.vis, Wgt=vis.weight)
    flags = ["--point", PLACE, "--point", "-3arcsec,1arcsec", "--size", 32, "--pixel", "40mas"]
    flags += ["--save-visibilities"]
    for out, samples, more in (("whole", 6, []), ("parts", 3, []), ("parts", 6, ["--extend"])):
        arguments = [tmp_path / "a.npz", "--out", tmp_path / out, "--samples", samples, *more]
        assert run("sample-posterior", *arguments, *flags).exit_code == 0
    whole, parts = (
        json.loads((tmp_path / out / "summary.json").read_text())["sources"]
        for out in ("whole", "parts")
    )
    assert parts[0]["flux_jy"] == pytest.approx(whole[0]["flux_jy"], rel=0.02)
    assert parts[1]["flux_jy"] == pytest.approx({"mean": 0, "std": NOISE}, abs=3 * NOISE)
    assert fits.getdata(tmp_path / "parts/samples.fits", "POINTS").shape == (6, 1)
    left = scoreimg.read(tmp_path / "parts/residual_vis.npz")
    unit = gaussian_source(left.u, left.v, 1, 10, -330, 0)
    assert abs(np.vdot(unit, left.weight * left.vis).real / left.weight.sum()) < NOISE


@pytest.mark.parametrize("given", [{"point": "0.3deg,0deg"}, {"north": "-1deg"}])
def test_a_place_beyond_the_beam_is_refused(given):
    with pytest.raises(scoreimg.ScoreimgError, match="is beyond the"):
        scoreimg.inspect(disk_and_point(0), **given)


@pytest.mark.parametrize("given", ["0.3arcsec", "0.3,0.2", ["1mas,2mas,3mas"]])
def test_a_point_needs_two_angles(given):
    with pytest.raises(scoreimg.ScoreimgError, match="point = "):
        scoreimg.inspect(disk_and_point(0), point=given)
