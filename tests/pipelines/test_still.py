"""VLBI data through `sample_posterior` and `coverage`."""

import json

import numpy as np
import pytest
import torch

import scoreimg
from scoreimg import ScoreimgError
from scoreimg.analysis.ring_posterior import ring_posterior
from scoreimg.sky import UAS
from scoreimg.vlbi.align import overlaid
from scoreimg.vlbi.synthetic import crescent, draw, miscalibrated, observe
from tests.vlbi.arrays import coverage, write_csv

MISFITS = pytest.mark.xfail(reason="movies of these skies fit only to χ² 1.9", strict=True)


def still(position, day):
    return crescent(position / 1.3, 0)


@pytest.fixture(scope="module")
def scrambled():
    rng = np.random.default_rng(0)
    return miscalibrated(observe(still, coverage(range(0, 12, 2)), rng), rng)


def test_scrambled_phases_give_the_ring_and_its_flux_with_no_option(scrambled, tmp_path):
    result = scoreimg.sample_posterior(scrambled, samples=8)
    truth, mean = (torch.tensor(x) for x in (draw(still, result.sky, 0, 1), result.mean))
    mean = mean.double() / mean.sum()
    assert (overlaid(truth, mean, 0) - mean).norm() < 0.25 * truth.norm()
    assert result.flux_jy.mean() == pytest.approx(0.6, rel=0.2) and not result.fit.disagreements
    result.save(tmp_path)
    assert "no astrometry" in (tmp_path / "report.html").read_text()
    assert json.loads((tmp_path / "summary.json").read_text())["modes"] == 1
    assert scoreimg.load(tmp_path).samples == pytest.approx(result.samples)


def test_options_that_need_phases_are_refused(scrambled):
    with pytest.raises(ScoreimgError, match="take no --east"):
        scoreimg.sample_posterior(scrambled, east="1uas")


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, pytest.param({"movie": True}, marks=MISFITS)])
def test_coverage_observes_its_skies_as_the_users_files_do(scrambled, tmp_path, options):
    files = [tmp_path / "early.csv", tmp_path / "late.csv"]
    early = scrambled.time_mjd < np.median(scrambled.time_mjd)
    for path, rows in zip(files, (early, ~early), strict=True):
        write_csv(path, scrambled[rows])
    result = scoreimg.coverage(like=files, trials=10, samples=4, size=32, **options)
    assert 0.6 < result.run["median_chi2"] < 1.6 and result.run["median_relative_error"] < 0.7


def test_a_movies_coverage_needs_data():
    with pytest.raises(ScoreimgError, match="needs VLBI data as --like"):
        scoreimg.coverage(movie=True)


@pytest.mark.slow
def test_one_night_of_m87_is_a_ring_that_is_bright_in_the_south(real_data):
    files = sorted(real_data.glob("vlbi/m87_2017/*_101_*.uvfits"))
    result = scoreimg.sample_posterior(files, samples=8)
    ring = ring_posterior(result.samples, result.sky, 50 * UAS).estimates()
    assert 38 < ring["diameter_uas"].mean < 46 and 135 < ring["angle_deg"].mean < 225
