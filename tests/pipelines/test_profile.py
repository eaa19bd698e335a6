import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy import special

import scoreimg
from scoreimg.analysis.disk import fit_geometry
from scoreimg.analysis.flux import brightness_temperature
from scoreimg.analysis.resolution import fit_beam
from scoreimg.sky import Sky
from tests.truths import MAS, annulus, gaussian_source, with_noise


@pytest.fixture(scope="module")
def imaged(tmp_path_factory):
    """Rings of 200 and 400 mas, inclined by 50° about PA 30°, 40 mas East, and a knot."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("disk")
    u, v = annulus(rng, 6000, 5e4, 4e6)
    turned = (v + 1j * u) * np.exp(-1j * np.radians(30))
    q = np.hypot(turned.real, turned.imag * np.cos(np.radians(50))) * MAS
    rings = sum(special.j0(2 * np.pi * q * r) for r in (200, 400)) * np.exp(
        -2 * (np.pi * 30 * q) ** 2
    )
    clean = rings * gaussian_source(u, v, 0.05, 40, 0, 0) + gaussian_source(
        u, v, 1e-3, -300, 380, 15
    )
    vis = with_noise(rng, u, v, clean, 3e-5)
    scoreimg.sample_posterior(vis, pixel="18mas", size=64, samples=8).save(folder)
    return folder


def test_geometry_rings_and_flux_of_an_analytic_disk(imaged, tmp_path):
    result = scoreimg.profile(imaged, aperture="80mas", east="-300mas", north="380mas")
    summary = result.summary()
    assert summary["inclination_deg"]["mean"] == pytest.approx(50, abs=0.5)
    assert summary["position_angle_deg"]["mean"] == pytest.approx(30, abs=0.5)
    assert summary["centre_east_mas"]["mean"] == pytest.approx(40, abs=1.5)
    assert summary["centre_north_mas"]["mean"] == pytest.approx(0, abs=1.5)
    rings = [ring["mean"] for ring in summary["ring_radii_mas"].values()]
    assert rings[:2] == pytest.approx([200, 400], abs=6)
    assert summary["ring_widths_mas"]["2"]["mean"] == pytest.approx(30 * 2.355, rel=0.06)
    assert summary["aperture_flux_jy"]["mean"] == pytest.approx(1e-3, rel=0.2)
    row, column = np.unravel_index(result.asymmetry.argmax(), (64, 64))
    assert (row, column) == pytest.approx((32 + 380 / 18, 32 + 300 / 18), abs=1)

    result.save(tmp_path)
    table = Table.read(tmp_path / "profile.csv")
    radius = table["radius_mas"] / 1e3
    flux = np.trapezoid(2 * np.pi * radius * table["jy_per_arcsec2_50"], radius) * np.cos(
        np.radians(50)
    )
    assert flux == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize(("inclination", "angle"), [(0, 30), (50, 120), (65, 50)])
def test_given_angles_are_used(imaged, inclination, angle):
    """The profile is the true disk's mean on the ellipses asked for, wrong as they are."""
    result = scoreimg.profile(imaged, inclination=inclination, position_angle=angle)
    turn = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    ellipse = np.cos(turn) + 1j * np.sin(turn) * np.cos(np.radians(inclination))
    place = np.outer(result.radii_rad / MAS, ellipse * np.exp(1j * np.radians(angle - 30)))
    radius = np.hypot(place.real, place.imag / np.cos(np.radians(50)))
    rings = sum(
        np.exp(-0.5 * ((radius - r) / 30) ** 2) * special.i0e(radius * r / 30**2)
        for r in (200, 400)
    )
    expected = 0.05 * rings.mean(1) / (2 * np.pi * (30 * MAS) ** 2 * np.cos(np.radians(50)))
    assert np.linalg.norm(result.brightness.mean(0) - expected) < 0.05 * np.linalg.norm(expected)
    assert result.summary()["inclination_deg"] == {"mean": inclination, "std": 0}


def test_given_angles_hold_while_the_centre_is_fitted():
    """Free ellipses follow the inclined ring, and circles the round one, 2 pixels East of it."""
    sky, (y, x) = Sky(64, MAS), np.indices((64, 64)) - 32.0
    inclined = 1.5 * np.exp(-((np.hypot(x, 2 * y) - 26) ** 2) / 4)
    image = inclined + np.exp(-((np.hypot(x + 2, y) - 7) ** 2) / 4)
    assert fit_geometry(image, sky, {}).east_rad / MAS == pytest.approx(0, abs=0.3)
    found = fit_geometry(image, sky, {"inclination_deg": 0, "position_angle_deg": 0})
    assert found[:2] == (0, 0) and found.east_rad / MAS == pytest.approx(2, abs=0.5)


def test_lensed_arcs_get_no_geometry(imaged, tmp_path):
    y, x = np.indices((64, 64)) - 32.0
    places = ((18, 3), (-9, 15), (-5, -12))
    arcs = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / 8) for a, b in places)
    header = fits.getheader(imaged / "samples.fits")
    fits.writeto(tmp_path / "samples.fits", np.array([arcs, 1.01 * arcs], "f4"), header)
    with pytest.raises(scoreimg.ScoreimgError, match="no disk fits"):
        scoreimg.profile(tmp_path)
    assert scoreimg.profile(tmp_path, inclination=0, position_angle=0).brightness.max() > 0


def test_a_folder_without_samples_is_refused(tmp_path):
    with pytest.raises(scoreimg.ScoreimgError, match=r"samples\.fits"):
        scoreimg.profile(tmp_path)


def test_brightness_temperature_inverts_planck():
    from astropy import units
    from astropy.modeling.models import BlackBody

    brightness = BlackBody(20 * units.K)(240 * units.GHz).to_value("Jy/sr")
    assert brightness_temperature(np.array([brightness, -1]), 240e9) == pytest.approx([20, 0])


def test_a_gaussian_beam_is_fitted_exactly():
    north, west = np.indices((64, 64)) - 32
    along = (north - 1j * west) * np.exp(-1j * np.radians(25))
    beam = fit_beam(16.0 ** -((along.real / 9) ** 2 + (along.imag / 5) ** 2))
    assert (beam.major, beam.minor, beam.angle_deg) == pytest.approx((9, 5, 25))


@pytest.mark.slow
def test_doar33_has_its_known_flux_and_orientation(real_data, tmp_path):
    result = scoreimg.sample_posterior(real_data / "alma/doar33/short_baselines.npz", samples=16)
    result.save(tmp_path)
    summary = scoreimg.profile(tmp_path, aperture="0.5arcsec").summary()
    assert summary["aperture_flux_jy"]["mean"] == pytest.approx(0.0342, rel=0.03)
    assert summary["inclination_deg"]["mean"] == pytest.approx(42, abs=3)
    # A Gaussian fit to these baselines gives 76°, and DSHARP's image from all of them 81°.
    assert 76 - 1 < summary["position_angle_deg"]["mean"] < 81 + 1
