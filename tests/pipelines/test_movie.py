from dataclasses import replace

import numpy as np
import pytest
import torch

import scoreimg
from scoreimg import ScoreimgError, Visibilities
from scoreimg.analysis.ring import turn_deg
from scoreimg.options.movie import MovieOptions
from scoreimg.pipelines.movie_problem import pose
from scoreimg.sky import UAS
from scoreimg.vlbi.checkpoint import Checkpoint
from scoreimg.vlbi.synthetic import crescent, double, observe
from tests.vlbi.arrays import STATIONS, coverage, with_gains

TWO_NIGHTS = [*range(0, 12, 2), *range(73, 85, 2)]
BRIEF = {"size": 16, "starts": 1, "iterations": 1, "samples": 4, "prior": "field"}


def observed(source, like=None):
    return observe(source, like or coverage(), np.random.default_rng(0))


@pytest.fixture(scope="module")
def turning():
    vis = with_gains(observed(crescent, coverage(TWO_NIGHTS)), np.random.default_rng(1))
    return scoreimg.movie(vis, size=40, starts=3, iterations=18, samples=8, flux="0.6Jy")


def test_a_turning_crescent_is_recovered_through_random_gains(turning):
    assert len(turning.nights) == 2 and turning.chi2 < 1.3 and not turning.warnings
    for night in turning.nights:
        ring = night.ring.of_mean_image
        true_deg = -90 + 120 * (night.mjd - turning.mjd[0]) / 7
        assert ring.diameter_rad / UAS == pytest.approx(30, abs=2)
        assert abs(turn_deg(true_deg, ring.angle_deg)) < 5


def test_every_frame_of_every_sample_is_nowhere_negative_centred_and_of_the_given_flux(turning):
    assert turning.samples.shape == (8, len(turning.mjd), 40, 40) and turning.samples.min() >= 0
    assert turning.samples.sum((2, 3)) == pytest.approx(0.6, rel=1e-5)
    assert turning.nights[0].ring.of_mean_image.centre_yx == pytest.approx((20, 20), abs=1.5)


def test_a_double_source_in_two_bands_has_its_separation_angle_and_flux_ratio():
    parts = [coverage(range(0, 12, 2), frequency_hz=hz, sigma=0.005) for hz in (200e9, 230e9)]
    vis = observed(lambda at, day: double(at, 0), Visibilities.concatenate(parts))
    movie = scoreimg.movie(vis, size=32, starts=3, iterations=9, samples=8, frame="1d")
    bright, faint = movie.features[:2]
    offset = complex(bright.north_rad - faint.north_rad, bright.east_rad - faint.east_rad) / UAS
    assert abs(offset - 50 * np.exp(1j * np.radians(60))) < movie.sky.pixel_rad / UAS
    ratio = movie.light_curve(faint).mean() / movie.light_curve(bright).mean()
    assert ratio == pytest.approx(0.7, abs=0.1) and movie.chi2 < 1.5
    assert movie.posterior.samples.shape[1] == 2 and not movie.summary["rings"]


def test_calibrated_amplitudes_set_the_flux_when_none_is_given():
    vis = observed(lambda at, day: crescent(at, 0), coverage(range(0, 12, 2)))
    movie = scoreimg.movie(vis, size=32, starts=2, iterations=18, samples=8, frame="1d")
    assert movie.mean.sum() == pytest.approx(0.6, rel=0.15)


def test_the_gridded_transform_gives_the_residuals_of_the_direct_one():
    posed = (pose(observed(double), MovieOptions.of(transform=t)) for t in ("direct", "nufft"))
    direct, gridded = (problem.model(32) for problem, _ in posed)
    latent = torch.randn(2, direct.field.dimension, generator=torch.Generator().manual_seed(0))
    expected, found = (model(latent.to(model.field.like)).value for model in (direct, gridded))
    assert 0 < (found - expected).norm() < 0.01 * expected.norm()


def test_sampling_the_spectra_gives_other_samples_that_fit_too():
    vis, options = observed(double, coverage([0, 1], sigma=0.01)), BRIEF | {"frame": "1d"}
    plain, sampled = (scoreimg.movie(vis, **options, sample_spectra=on) for on in (False, True))
    assert sampled.chi2 < 3 and not np.allclose(sampled.samples, plain.samples, rtol=0.01)


def test_a_stopped_fit_resumes_to_the_same_samples(tmp_path, monkeypatch):
    vis, path, save, saved = observed(double), tmp_path / "state", Checkpoint.save, []

    def stop_once(self, progress):
        save(self, progress)
        saved.append(progress.done)
        if saved == list(range(7)):
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", stop_once)
    with pytest.raises(KeyboardInterrupt):
        scoreimg.movie(vis, checkpoint=path, **BRIEF)
    resumed = scoreimg.movie(vis, checkpoint=path, **BRIEF)
    assert saved[7:] == [6, 7, 8]
    assert resumed.samples == pytest.approx(scoreimg.movie(vis, **BRIEF).samples, rel=1e-4)
    with pytest.raises(ScoreimgError, match="other data or settings"):
        scoreimg.movie(vis, checkpoint=path, seed=1, **BRIEF)


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_field_pixel_and_frames_follow_the_data(scale):
    vis = coverage([0, 24, 150], {name: scale * at for name, at in STATIONS.items()})
    problem, settings = pose(vis, MovieOptions())
    assert problem.layout.sky.field_rad == pytest.approx(1 / vis.baseline.min())
    assert 4 <= 1 / vis.baseline.max() / settings.pixel <= 12
    assert settings.frame == 6 * 3600 and len(problem.layout.mjd) == 26


def test_scattering_and_intra_site_options_reach_the_closures():
    vis = coverage(stations=STATIONS | {"A2": 2e6})
    plain, _ = pose(vis, MovieOptions())
    changed, _ = pose(vis, MovieOptions.of(scattering=True, intra_site=True))
    assert len(changed.closures.vis) == len(plain.closures.vis) + 4
    assert np.abs(changed.closures.vis.vis).max() > 2
    assert changed.layout.sky.pixel_rad == pytest.approx(plain.layout.sky.pixel_rad)


@pytest.mark.parametrize(
    ("vis", "options", "cause"),
    [
        (coverage(stations={"A": 0j, "B": 1e9}), {}, "no closure can be formed: at most 2"),
        (coverage(sigma=10), {}, "no averaged visibility exceeds 3σ"),
        (replace(coverage(), station1=None), {}, "closures need the time and the two stations"),
        (coverage(), {"pixel": "1mas"}, "cannot hold the finest fringe"),
        (coverage(), {"pixel": "0.1uas", "size": 64}, "under twice the resolution"),
        (coverage(), {"frame": "0.001s"}, "GB of memory.*longer --frame"),
        (coverage(), {"frame": "6"}, "needs a number and a unit"),
        (coverage(), {"space_slope": "-2"}, "needs a mean and a standard deviation"),
    ],
)
def test_what_cannot_be_imaged_is_refused(vis, options, cause):
    with pytest.raises(ScoreimgError, match=cause):
        scoreimg.movie(vis, **options)


@pytest.mark.slow
def test_m87_has_its_published_ring(real_data):
    files = sorted(real_data.glob("vlbi/m87_2017/*.uvfits"))
    movie = scoreimg.movie(files, prior="field")
    rings = [night.ring.of_mean_image for night in movie.nights]
    assert [r.diameter_rad / UAS for r in rings] == pytest.approx([40.7, 40.6, 41.1, 41.3], abs=2.5)
    assert [r.angle_deg for r in rings] == pytest.approx([161.0, 159.5, 174.7, 178.7], abs=8)
    assert 0.7 < movie.chi2 < 1.3
