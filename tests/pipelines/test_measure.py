"""A Gaussian of 50 mJy, 60 mas in σ, 100 mas East; and a point of 4σ that the prior holds back."""

import json
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import scoreimg
from scoreimg.analysis.intervals import with_error
from scoreimg.visibilities.target import Target
from tests.cli.running import assert_refused, run
from tests.truths import MAS, annulus, fourier_matrix, gaussian_source

NOISE = 1e-4
DS9 = """# Region file format: DS9
icrs
circle(180.0000278, 0, 0.3") # text={the $disk_1$}
point(179.9998889, 0.0000833) # point=circle
circle(179.9998889, -0.0001111, 0.1")
"""
CASA = "#CRTFv0\ncircle[[180.0000278deg, 0deg], 0.3arcsec] coord=ICRS, label='the $disk_1$'\n"


@pytest.fixture(scope="module")
def imaged(tmp_path_factory):
    """The weights are true, but no noise is added, so the data's own estimates are exact."""
    u, v = annulus(np.random.default_rng(0), 3000, 5e4, 3e6)
    clean = gaussian_source(u, v, 0.05, 100, 0, 60) + gaussian_source(u, v, 4 * NOISE, -400, 300, 0)
    vis = scoreimg.Visibilities(u, v, clean, np.full(3000, NOISE**-2 / 3000), np.full(3000, 230e9))
    vis = replace(vis, target=Target("β Pic $x", 180, 0))
    grid = {"pixel": "20mas", "size": 64, "east": "0mas", "noise_scale": 1}
    result = scoreimg.sample_posterior(vis, samples=8, **grid)
    result.save(folder := tmp_path_factory.mktemp("imaged"))
    return result, vis, folder


def measured(folder, tmp_path, text, **options):
    (tmp_path / "regions.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    return scoreimg.measure(folder, region=tmp_path / "regions.txt", **options).summary()["regions"]


def test_flux_place_and_sizes_are_those_of_the_gaussian(imaged, tmp_path):
    disk = measured(imaged[2], tmp_path, DS9)[0]
    assert disk["flux_jy"]["mean"] == pytest.approx(0.05, abs=3 * disk["flux_jy"]["std"])
    assert (disk["east_arcsec"]["mean"], disk["north_arcsec"]["mean"]) == pytest.approx(
        (0.1, 0), abs=0.002
    )
    radii = [disk[f"r{share}_arcsec"]["mean"] for share in (68, 90)]
    assert radii == pytest.approx(0.06 * np.sqrt(-2 * np.log([0.32, 0.1])), rel=0.03)
    assert disk["upper_limit_jy"] is None
    for text in (CASA, CASA.replace("coord=ICRS, ", "")):
        assert measured(imaged[2], tmp_path, text) == [disk]


def test_the_data_give_a_faint_point_its_flux_and_a_limit_holds_it(imaged, tmp_path):
    point = measured(imaged[2], tmp_path, DS9)[1]
    assert point["data_flux_jy"] == pytest.approx({"mean": 4 * NOISE, "std": NOISE}, rel=0.1)
    assert (point["upper_limit_jy"] or point["flux_jy"]["mean"] + 2 * NOISE) > 4 * NOISE


def test_the_noise_of_an_empty_region_is_that_of_dense_least_squares(imaged, tmp_path):
    empty, vis = measured(imaged[2], tmp_path, "box(50,12,5,3,0)")[0], imaged[1]
    shape = np.zeros((64, 64))
    shape[10:13, 47:52] = 1 / 15
    seen = fourier_matrix(64, 20 * MAS, vis.u, vis.v) @ shape.ravel()
    noise = (vis.weight @ np.abs(seen) ** 2) ** -0.5
    assert empty["data_flux_jy"]["std"] == pytest.approx(noise, rel=0.01)
    assert empty["upper_limit_jy"] == pytest.approx(3 * noise, rel=0.3)
    assert empty["r90_arcsec"] is None


def test_an_excluded_region_is_taken_out(imaged, tmp_path):
    ring = measured(imaged[2], tmp_path, "physical\ncircle(28,33,15)\n-circle(28,33,3)")
    assert [x["flux_jy"]["mean"] for x in ring] == pytest.approx([0.05 * np.exp(-0.5)], rel=0.04)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image\ncircle(5,30,10)", "region 1 reaches beyond the image"),
        ('icrs\ncircle(10,10,1")', "regions.txt"),
        ("image\ncircle(30,30,5)\ncircel(30,30,5)", "circel"),
        ("# nothing", "no region"),
    ],
)
def test_regions_that_cannot_be_measured_are_refused(imaged, tmp_path, text, cause):
    (tmp_path / "regions.txt").write_text(text)
    assert_refused(run("measure", imaged[2], "--region", tmp_path / "regions.txt"), cause)


def test_the_command_writes_tables_and_a_figure_and_keeps_names_as_text(imaged, tmp_path):
    (tmp_path / "a.reg").write_text(DS9)
    result = run("measure", imaged[2], "--region", tmp_path / "a.reg", "--unit", "kelvin")
    assert result.exit_code == 0, result.output
    out = imaged[2] / "measure"
    flux = json.loads((out / "summary.json").read_text())["regions"][0]["flux_jy"]
    assert Table.read(out / "table.csv")["flux_jy_error"][0] == pytest.approx(flux["std"])
    shown = with_error(1e3 * flux["mean"], 1e3 * flux["std"]).replace("±", r"$\pm$")
    assert rf"the \$disk\_1\$ & {shown} &" in (out / "table.tex").read_text()
    assert (out / "figure.pdf").read_bytes().startswith(b"%PDF")


def test_a_value_is_rounded_to_its_error():
    assert [with_error(-0.0004, 0.123), with_error(8631.5, 269)] == ["0.00 ± 0.12", "8630 ± 270"]


def test_a_loaded_result_is_the_saved_one_and_both_are_brief(imaged):
    result, saved = imaged[0], scoreimg.load(imaged[2])
    np.testing.assert_array_equal(saved.samples, result.samples)
    assert saved.restored == pytest.approx(result.restored) and saved.notes == result.notes
    assert saved.sky.pixel_rad == pytest.approx(20 * MAS)
    assert saved.beam.curvature == pytest.approx(result.beam.curvature)
    assert max(len(repr(x)) for x in (result, saved, result.plan, imaged[1])) < 300
    assert {"load", "measure", "sample_posterior"} <= set(dir(scoreimg))


def test_the_figure_is_in_kelvin_and_clips_nothing(imaged):
    figure = imaged[0].plot("kelvin")
    drawn = figure.axes[0].images[0]
    # 1 Jy in a beam of 1″ at 1 GHz is 1.222e6 K.
    kelvin = 1.222e6 / 230**2 * np.pi / np.log(16) / 0.02**2 * imaged[0].mean.max()
    assert drawn.get_array().max() == drawn.norm.vmax == pytest.approx(kelvin, rel=1e-3)
    assert drawn.norm.vmin <= drawn.get_array().min()
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_restored_image_has_the_peak_of_the_gaussian_in_its_beam(imaged):
    restored, header = fits.getdata(imaged[2] / "restored.fits", header=True)
    major, minor = (3.6e6 * header[name] / np.sqrt(8 * np.log(2)) for name in ("BMAJ", "BMIN"))
    peak = 0.05 * major * minor / np.hypot(major, 60) / np.hypot(minor, 60)
    assert restored.max() == pytest.approx(peak, abs=NOISE)
    assert restored[47, 52] == pytest.approx(4 * NOISE, rel=0.15)


@pytest.mark.slow
def test_added_points_are_found_when_bright_and_not_when_faint(imaged, tmp_path):
    grid = {"pixel": "20mas", "size": 64, "east": "0mas", "noise_scale": 1}
    found = scoreimg.inject(imaged[1], trials=1, **grid)
    apart = found.points[found.points["radius_rad"] > 300 * MAS]  # from the Gaussian's glare
    by_sigmas = {round(flux / NOISE): bool(seen) for flux, _, seen in apart}
    assert (by_sigmas[3], by_sigmas[8], by_sigmas[12]) == (False, True, True)
    found.save(tmp_path)
    assert scoreimg.load(tmp_path).recovery["injected"].sum() == len(found.points)
