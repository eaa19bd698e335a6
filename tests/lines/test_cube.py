"""Cubes of a line whose flux and place are known in each channel."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import scoreimg
from scoreimg.visibilities.table import WINDOWS_AN_OBSERVATION
from tests.cli.running import assert_refused, run
from tests.lines.spectra import GRID, NOISE, REST_HZ, observed, profile

KMS = 0.5 * (np.arange(16) - 7.5)


@pytest.fixture(scope="module")
def cube():
    return scoreimg.sample_posterior(observed(continuum=0.02, hanning=True), cube=True, **GRID)


def test_the_line_and_the_continuum_each_have_their_own_flux(cube):
    assert cube.velocities_kms == pytest.approx(KMS, abs=1e-4)
    errors = cube.spectra_jy.std(0, ddof=1)
    assert (np.abs(cube.spectra_jy.mean(0) - profile(KMS)) < 4.5 * errors).all()
    assert errors.max() < 10 * NOISE
    flux = cube.line_flux_jy_kms
    assert flux.mean() == pytest.approx(0.5 * profile(KMS).sum(), abs=4.5 * flux.std(ddof=1))
    assert cube.continuum.flux_jy.mean() == pytest.approx(0.02, abs=4e-4)
    assert not cube.misfits


def test_correlated_noise_is_measured_and_makes_the_samples_of_neighbours_go_together(cube):
    assert cube.noise.correlation == pytest.approx([1, 2 / 3, 1 / 6, 0], abs=0.04)
    assert cube.noise.variance == pytest.approx(1, abs=0.08)
    first, second = (cube.beam.blur(cube.samples[:, n] - cube.mean[n]).ravel() for n in (7, 8))
    assert np.corrcoef(first, second)[0, 1] > 0.35


def test_moment_1_follows_the_rotation(cube):
    east_mas = 40 * (16 - np.arange(13, 20))
    weights = profile(KMS) * np.exp(-0.5 * ((east_mas[:, None] - 150 * KMS) / 60) ** 2)
    speeds = cube.moments["moment1"].mean(0)
    assert speeds[16, 13:20] == pytest.approx(weights @ KMS / weights.sum(1), abs=0.15)
    assert np.isnan(speeds[2, 2])


def test_the_files_have_the_axes_and_units_of_a_cube(cube, tmp_path):
    cube.save(tmp_path)
    assert fits.getdata(tmp_path / "samples.fits") == pytest.approx(cube.samples)
    mean, header = fits.getdata(tmp_path / "mean.fits", header=True)
    assert (mean.shape, header["SPECSYS"], header["RESTFRQ"]) == ((16, 32, 32), "LSRK", REST_HZ)
    assert WCS(header).spectral.pixel_to_world_values(np.arange(16)) == pytest.approx(
        1e3 * KMS, abs=0.1
    )
    flux = json.loads((tmp_path / "summary.json").read_text())["line_flux_jy_kms"]["mean"]
    assert fits.getdata(tmp_path / "moment0.fits").sum() == pytest.approx(flux, rel=1e-4)
    assert Table.read(tmp_path / "spectrum.csv")["flux_jy"].value == pytest.approx(
        mean.sum((1, 2)), abs=1e-7
    )
    assert fits.getdata(tmp_path / "continuum/samples.fits").shape == (8, 32, 32)
    saved, field = scoreimg.load(tmp_path), scoreimg.measure(tmp_path).summary()["regions"][0]
    assert saved.velocities_kms == pytest.approx(KMS, abs=1e-4) and saved.continuum.sky.size == 32
    assert field["flux_jy_kms"]["mean"] == pytest.approx(flux, rel=1e-4)
    by_the_data = field["data_flux_jy_kms"]
    assert by_the_data["mean"] == pytest.approx(
        0.5 * profile(KMS).sum(), abs=4 * by_the_data["std"]
    )
    scoreimg.measure(tmp_path).save(tmp_path / "measure")
    assert saved.measure.spectra["flux_1_jy"].value == pytest.approx(mean.sum((1, 2)), abs=1e-7)
    cube.save(tmp_path, overwrite=True)
    with pytest.raises(scoreimg.ScoreimgError, match="is a cube"):
        scoreimg.profile(tmp_path)


@pytest.mark.slow
def test_absorption_against_the_continuum_is_negative():
    cube = scoreimg.sample_posterior(
        observed(line=-0.01, continuum=0.02),
        cube=True,
        samples=3,
        velocities="-1km/s,0.5km/s,3",
        **GRID,
    )
    # Each channel lies midway between two of the data's.
    truth = (profile(KMS[5:8], -0.01) + profile(KMS[6:9], -0.01)) / 2
    assert cube.spectra_jy.mean(0) == pytest.approx(truth, abs=7e-4)
    assert not cube.misfits


def test_executions_with_other_channels_share_one_axis_and_no_free_channel_means_no_continuum():
    first, second = (observed(6, 0.02, shift=x, seed=n) for n, x in enumerate((0, 0.2)))
    label = WINDOWS_AN_OBSERVATION
    second = replace(second, window=second.windows + label, spectral={label: second.spectral[0]})
    vis = scoreimg.Visibilities.concatenate([replace(first, window=first.windows), second])
    cube = scoreimg.sample_posterior(
        vis, cube=True, samples=2, velocities="-0.5km/s,1km/s,2", **GRID
    )
    assert cube.continuum is None
    assert "nothing is taken as continuum" in " ".join(cube.notes)
    assert cube.summary()["point_source_noise_jy"] == pytest.approx(NOISE / 2, rel=0.15)
    assert cube.spectra_jy[:, 0].mean() == pytest.approx(cube.spectra_jy[:, 1].mean(), rel=0.05)


@pytest.mark.slow
def test_the_command_images_a_simulated_cube_and_a_stopped_run_resumes(tmp_path, monkeypatch):
    from scoreimg.runtime.journal import Journal

    flags = ["--cube", "--channels", 12, "--size", 32, "--hours", 0.1, "--flux", "10mJy"]
    assert run("simulate", "--out", tmp_path, *flags).exit_code == 0
    command = ["sample-posterior", tmp_path / "visibilities.uvfits", "--cube", "--size", 32]
    command += ["--samples", 2, "--steps", 16, "--gains", "off", "--out", out := tmp_path / "out"]
    append, appended = Journal.append, []

    def stopping(journal, records):
        append(journal, records)
        appended.append(journal.wanted)
        if journal.wanted == 12 and len(journal) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "append", stopping)
    assert run(*command).exit_code == 130
    assert run(*command).exit_code == 0
    assert appended.count(12) == 12
    ours, truth = (
        fits.getdata(x).sum((1, 2)) for x in (out / "mean.fits", tmp_path / "truth.fits")
    )
    assert ours == pytest.approx(truth, abs=1e-3)
    assert not list(out.glob("*checkpoint*"))
    assert_refused(run(*command[:2], "--out", out, "--overwrite"), "sample-posterior --cube")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"velocities": "0km/s,1km/s,3"}, "need --cube"),
        ({"cube": True, "velocities": "0,1,3"}, "needs a number and a unit"),
        ({"cube": True, "velocities": "0km/s,0.1km/s,3"}, "channels are 0.5 km/s"),
        ({"cube": True, "velocities": "90km/s,1km/s,3"}, "the data span -3.75 to 3.75"),
        ({"cube": True, "extend": "somewhere"}, "cannot be extended"),
    ],
)
def test_what_a_cube_cannot_do_is_refused(options, cause):
    with pytest.raises(scoreimg.ScoreimgError, match=cause):
        scoreimg.sample_posterior(observed(count=200), **options)


def test_a_table_without_channels_is_no_cube():
    with pytest.raises(scoreimg.ScoreimgError, match="several channels"):
        scoreimg.sample_posterior(replace(observed(count=200), frequency_hz=None), cube=True)


@pytest.mark.slow
def test_coverage_ranks_the_truth_among_the_samples_of_cubes():
    quick = {"size": 32, "hours": 0.05, "steps": 6, "samples": 2, "trials": 10, "gains": "off"}
    result = scoreimg.coverage(cube=True, channels=4, peak="2mJy", **quick)
    fluxes = result.calibration.ranks["total flux"].values[..., 0]
    assert fluxes[:, 1:].mean(1) == pytest.approx(fluxes[:, 0], rel=0.3)
