import json
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image
from typer.testing import CliRunner

import scoreimg
from scoreimg.cli import app
from scoreimg.options.movie import MovieOptions
from scoreimg.vlbi.synthetic import crescent, observe
from tests.vlbi.arrays import FIRST_MJD, coverage, write_csv

BRIEF = "--size 32 --starts 2 --iterations 3 --samples 4 --frame 12h --space-slope -1.5,0.4"


def run(*arguments):
    return CliRunner().invoke(app, ["movie", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("movie")
    vis = observe(crescent, coverage([0, 2, 4, 31, 33, 35]), np.random.default_rng(0))
    result = run(
        write_csv(folder / "a.csv", vis), "--out", folder / "out", "--flux", "2Jy", *BRIEF.split()
    )
    assert result.exit_code == 0, result.output
    return folder


def test_the_cubes_hold_the_statistics_of_the_samples_with_times_and_a_wcs(folder):
    samples = fits.getdata(folder / "out/samples.fits")
    with fits.open(folder / "out/mean.fits") as file:
        assert file[0].data == pytest.approx(samples.mean(0), rel=1e-5)
        assert file[0].data.sum((1, 2)) == pytest.approx([2] * 4, rel=1e-5)
        assert file["FRAMES"].data["MJD"] - FIRST_MJD == pytest.approx([0, 0.5, 1, 1.5])
        assert WCS(file[0].header).celestial.wcs.cdelt[0] < 0
    assert fits.getdata(folder / "out/std.fits") == pytest.approx(samples.std(0, ddof=1), rel=1e-4)
    assert not (folder / "out/checkpoint.safetensors").exists()


def test_the_summary_holds_the_ring_and_settings_that_can_be_given_again(folder):
    summary = json.loads((folder / "out/summary.json").read_text())
    again = MovieOptions.of(**summary["settings"])
    assert (again.frame, again.flux, again.space_slope) == (43200, 2, (-1.5, 0.4))
    assert summary["rings"]["night 2"]["diameter_uas"]["mean"] == pytest.approx(30, abs=3)
    assert summary["rings"]["night 2"]["share_of_samples"] >= 0.75


def test_the_movie_has_the_form_of_ehtim_with_north_first_and_times_in_hours(folder):
    with h5py.File(folder / "out/movie.hdf5") as file:
        day = int(file["header"].attrs["mjd"].astype(str))
        assert day + file["times"][:] / 24 - FIRST_MJD == pytest.approx([0, 0.5, 1, 1.5])
        np.testing.assert_allclose(file["I"][:][:, ::-1], fits.getdata(folder / "out/mean.fits"))
    assert fits.getdata(folder / "out/still.fits").sum() == pytest.approx(2)
    saved = scoreimg.load(folder / "out")
    assert saved.maps.mean(0) == pytest.approx(saved.still, rel=1e-4) and len(saved.mjd) == 4


def test_the_report_has_every_picture_and_keeps_the_name_as_text(folder):
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    for title in ("Uncertainty", "Changes", "The ring", "Light curves", "Spectra", "Closure resid"):
        assert f"<h2>{title}" in page
    assert "&lt;b&gt;Source" in page and "<b>" not in page
    with Image.open(folder / "out/movie.gif") as animation:
        assert animation.n_frames == 4


def test_earlier_results_are_not_replaced_unasked(folder):
    result = run(folder / "a.csv", "--out", folder / "out")
    assert result.exit_code == 1 and "--overwrite" in result.output


def test_files_of_different_sources_are_refused_in_one_line(folder, tmp_path):
    other = tmp_path / "b.csv"
    other.write_text((folder / "a.csv").read_text().replace("Source", "Other"))
    result = run(folder / "a.csv", other, "--out", tmp_path / "out")
    assert result.exit_code == 1 and result.output.count("\n") == 1
    assert "one source at a time" in result.output and not (tmp_path / "out").exists()


def test_one_snapshot_of_three_stations_gives_a_result_with_a_warning(tmp_path):
    vis = coverage([0], {"A": 0j, "B": 3e9, "C": 4e9j})
    result = run(write_csv(tmp_path / "a.csv", vis), "--out", tmp_path / "out", *BRIEF.split())
    assert result.exit_code == 0 and "the prior dominates" in result.output


@pytest.mark.parametrize(("name", "frame_s"), [("m87_paper", 21600), ("sgra", 180)])
def test_the_configurations_are_valid(name, frame_s):
    table = tomllib.loads((Path(__file__).parents[2] / f"configs/{name}.toml").read_text())
    assert MovieOptions.of(**{k.replace("-", "_"): v for k, v in table.items()}).frame == frame_s
