"""Imaging data that have calibration errors."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from scipy import ndimage

import scoreimg
from scoreimg.planning import observation
from scoreimg.selfcal import condenser
from scoreimg.sky import ARCSEC
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.uvfits_writer import write_uvfits
from tests.hd142527 import assert_is_the_horseshoe
from tests.selfcal.arrays import antenna_errors, coverage, observed, pinned, two_blobs
from tests.truths import MAS

GRID = {"pixel": "15mas", "size": 48, "samples": 8}


def truth():
    north = 15.0 * (np.arange(48)[:, None] - 24)
    blobs = ((0.2, 40, 20, 40), (0.1, -90, -70, 25))
    return sum(
        flux
        * 15**2
        / (2 * np.pi * s**2)
        * np.exp(-((-north.T - e) ** 2 + (north - n) ** 2) / (2 * s**2))
        for flux, e, n, s in blobs
    )


def error_of(result):
    """At about the resolution of the data."""
    missed, whole = (ndimage.gaussian_filter(x, 2) for x in (result.mean - truth(), truth()))
    return np.linalg.norm(missed) / np.linalg.norm(whole)


def flux_is_right(result):
    return abs(result.flux_jy.mean() - 0.3) < 4.5 * result.flux_jy.std(ddof=1)


@pytest.fixture(scope="module")
def spoilt():
    rows, rng = coverage(24), np.random.default_rng(0)
    log = antenna_errors(rows, rng, 0.07, 0.55) + antenna_errors(rows, rng, 0.07, 0.55, False)
    log = pinned(rows, log)
    vis = observed(rows, two_blobs(rows) * np.exp(log), rng)
    return (
        vis,
        log,
        scoreimg.sample_posterior(vis, save_visibilities=True, save_calibrated=True, **GRID),
    )


def test_the_calibrated_set_holds_the_sky_without_the_errors(spoilt, tmp_path):
    spoilt[2].save(tmp_path)
    rows = scoreimg.read(tmp_path / "data_and_model.ms")
    assert len(rows) == len(spoilt[0])
    assert np.mean(rows.weight * np.abs(rows.vis - two_blobs(rows)) ** 2) / 2 < 1.1


def test_errors_of_45_degrees_do_not_become_sky(spoilt):
    result = spoilt[2]
    assert error_of(result) < 0.03
    assert flux_is_right(result)
    assert not result.fit.disagreements
    assert result.plan.noise.scale == pytest.approx(1, abs=0.04)
    assert result.plan.instrument.gains.totals[0] == pytest.approx([0.1, 0.78], rel=0.25)


def test_left_in_they_are_flagged_and_named(spoilt):
    result = scoreimg.sample_posterior(spoilt[0], gains="off", **GRID)
    assert error_of(result) > 0.2
    assert result.fit.chi2 > 2
    assert "go by antenna" in result.fit.verdict and "Leave out --gains off" in result.fit.verdict


def test_the_saved_gains_are_the_injected_ones_and_the_residuals_are_noise(spoilt, tmp_path):
    vis, log, result = spoilt
    result.save(tmp_path)
    table = Table.read(tmp_path / "gains.csv")
    gains = (table["amplitude"] * np.exp(1j * np.radians(table["phase_deg"]))).reshape(16, 24)
    first, second = vis.stations[1]
    tick = np.unique(vis.time_mjd, return_inverse=True)[1]
    # The execution's own scale and position make up the rest.
    missed = np.log(np.array(gains[tick, first] * gains[tick, second].conj()) / np.exp(log))
    assert np.median(np.abs(pinned(vis, missed))) < 0.03
    residual = scoreimg.read(tmp_path / "residual_vis.npz")
    assert residual.power / (2 * len(residual)) == pytest.approx(0.93, abs=0.07)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["gains"]["rms_by"]["antenna and interval"]["phase_deg"] == pytest.approx(
        31, abs=4
    )
    # 10%, and twice 7% over the root of 24 antennas.
    assert summary["flux_scale_error"] == pytest.approx(0.104, abs=0.003)
    assert "Antenna gains" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_repeated_run_gives_the_same_samples(spoilt):
    again, first = scoreimg.sample_posterior(spoilt[0], **GRID).samples, spoilt[2].samples
    assert (again - first).std() < 0.1 * (first[0] - first[1]).std()


@pytest.mark.slow
def test_data_without_errors_are_imaged_as_with_gains_off():
    rows = coverage(24)
    vis = observed(rows, two_blobs(rows), np.random.default_rng(1))
    auto, off = (scoreimg.sample_posterior(vis, gains=each, **GRID) for each in ("auto", "off"))
    assert (auto.samples - off.samples).std() < 0.05 * (off.samples[0] - off.samples[1]).std()
    assert "No calibration errors" in " ".join(auto.notes)


@pytest.mark.parametrize("named", [pytest.param(False, marks=pytest.mark.slow), True])
def test_executions_two_beams_apart_are_aligned_and_scaled(named, tmp_path):
    """As bare tables, or with one of them a file that names its antennas."""
    rows, rng = coverage(20, hours=0.5, executions=3), np.random.default_rng(2)
    which = np.arange(len(rows)) * 3 // len(rows)
    scales, east, north = np.exp([0.12, -0.1, -0.02]), [150, -120, -30], [-20, -80, 100]
    turn = rows.u * np.take(east, which) + rows.v * np.take(north, which)
    clean = two_blobs(rows) * scales[which] * np.exp(2j * np.pi * turn * MAS)
    vis, paths = observed(rows, clean, rng), [tmp_path / name for name in "abc"]
    for index, path in enumerate(paths):
        (write_uvfits if named and index == 1 else write_npz)(path, vis[which == index])
    result = scoreimg.sample_posterior(paths, **GRID)
    found = result.summary()["executions"].values()
    for key, truths in (("scale", scales), ("east_mas", east), ("north_mas", north)):
        mean, std = np.array([[each[key]["mean"], each[key]["std"]] for each in found]).T
        # The data's mean position is weighted, so only the differences are known here.
        assert np.abs(np.diff(mean - truths)).max() < 6 * std.max() < 0.05 * np.ptp(truths)
    assert not result.fit.disagreements
    assert flux_is_right(result)
    assert len(result.gains.terms.stations) == 20 * named


@pytest.mark.slow
def test_rows_too_many_to_hold_are_condensed_with_every_fault_in_them(monkeypatch):
    monkeypatch.setattr(observation, "PREVIEW_ROWS", 30_000)
    monkeypatch.setattr(condenser, "MOST_ROWS", 9_000)
    faults = {"phase_error": 20, "amplitude_error": 0.05, "hanning": True, "weight_error": 0.5}
    faults |= {"outliers": 0.001, "wild_weights": 5}
    made = scoreimg.simulate(size=32, hours=0.5, channels=24, seed=104, **faults)
    grid = {"size": 32, "pixel": f"{made.sky.pixel_rad} rad", "samples": 8}
    result = scoreimg.sample_posterior(made.vis, **grid)
    # With no faults the error is 0.098.
    assert np.linalg.norm(result.mean - made.truth) < 1.3 * 0.098 * np.linalg.norm(made.truth)
    assert abs(result.flux_jy.mean() - 0.1) < 4.5 * result.flux_jy.std(ddof=1)
    assert result.plan.noise_jy == pytest.approx(20e-6, rel=0.07)
    assert not result.fit.disagreements


def test_one_antenna_with_a_wrong_gain_is_named_when_gains_are_off():
    rows = coverage(24)
    vis = observed(rows, two_blobs(rows), np.random.default_rng(3))
    vis = replace(vis, vis=vis.vis * np.where((vis.stations[1] == 8).any(0), 0.9, 1))
    assert "most for A09" in scoreimg.sample_posterior(vis, gains="off", **GRID).fit.verdict


@pytest.mark.slow
def test_hd142527_loses_its_false_arms(real_data):
    result = scoreimg.sample_posterior(real_data / "alma/hd142527/band9.uvfits", samples=12)
    assert_is_the_horseshoe(result, real_data)
    blurred, sky = result.beam.blur(result.samples), result.sky
    far = np.hypot(sky.east_rad, sky.north_rad[:, None]) > 2.2 * ARCSEC
    assert (blurred.mean(0) / blurred.std(0, ddof=1))[far].max() < 5
    # The scatter of XX − YY is 1.57 times what the weights say.
    assert result.summary()["thermal_noise_scale"] == pytest.approx(1.57, abs=0.06)
    assert result.plan.noise.scale < 1.7


@pytest.mark.slow
def test_doar33_whose_table_names_no_antennas_is_flagged(real_data):
    fit = scoreimg.sample_posterior(real_data / "alma/doar33/short_baselines.npz", samples=8).fit
    assert "rms is 1." in fit.verdict and "names antennas" in fit.verdict
