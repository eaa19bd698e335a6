"""Sources anywhere in the primary beam, from direct sums on the sphere."""

import tarfile
from dataclasses import replace

import numpy as np
import pytest

import scoreimg
from scoreimg.instrument.arrays import random_antennas, track, with_depth
from scoreimg.planning import lookout, observation
from scoreimg.visibilities.table import Resolution
from scoreimg.visibilities.target import Target
from scoreimg.visibilities.transform import predict
from tests.truths import MAS, gaussian_source

ARCSEC, NOISE, QUICK = 1000 * MAS, 20e-6, {"samples": 2, "gains": "off"}
FWHM = 1.13 * 1.25e-3 / 12 / ARCSEC


def array(longest_m=8000, innermost=0.02, count=30):
    antennas = random_antennas(np.random.default_rng(0), longest_m, count, innermost)
    rows = with_depth(track(antennas, 1.25e-3), NOISE)
    return replace(rows, target=Target("", 250.0, -30.0), telescope="ALMA")


def source(rows, flux, east, north, sigma_mas=0, dimmed=True):
    """At a place in arcseconds."""
    down = np.sqrt(1 - (east**2 + north**2) * ARCSEC**2) - 1
    gain = 16 ** -((east**2 + north**2) / FWHM**2) if dimmed else 1
    flat = gaussian_source(rows.u, rows.v, flux * gain, 1000 * east, 1000 * north, sigma_mas)
    return flat * np.exp(2j * np.pi * rows.w * down)


def observed(rows, signal, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(rows), 2)) @ [1, 1j]
    return replace(rows, vis=signal + noise / np.sqrt(rows.weight))


def assert_listed(result, flux, east, north, within=0.01):
    (found,) = (
        each["flux_jy"]
        for each in result.summary()["sources"]
        if np.hypot(each["east_arcsec"] - east, each["north_arcsec"] - north) < within
    )
    assert found["mean"] == pytest.approx(flux, abs=3.5 * found["std"])
    return found["std"]


@pytest.mark.slow
@pytest.mark.parametrize(("longest_m", "place"), [(8000, (3, 0)), (16000, (-7, 9)), (400, (9, 6))])
def test_a_source_off_centre_is_imaged_with_its_flux(longest_m, place):
    rows = array(longest_m)
    result = scoreimg.sample_posterior(
        observed(rows, source(rows, 5e-3, *place, 3e5 / longest_m)), **QUICK
    )
    assert result.plan.field.holds(np.multiply(place, ARCSEC), result.sky.field_rad / 4)
    assert result.flux_jy.mean() == pytest.approx(5e-3, rel=0.06)
    assert not result.fit.disagreements


@pytest.mark.slow
def test_five_faint_points_are_all_modelled():
    rows, points = array(), [(15, 2, 0.5), (12, -2, 1), (10, 3, -4), (8, -8.5, 8.5)]
    signal = sum(
        source(rows, x * NOISE, *place, dimmed=False) for x, *place in [(30, 0, 0), *points]
    )
    result = scoreimg.sample_posterior(observed(rows, signal), **QUICK)
    assert result.plan.field.holds((0, 0)) and len(result.sources) == 5
    assert_listed(result, 30 * NOISE, 0, 0)
    for sigmas, east, north in points:
        gain = 16 ** -((east**2 + north**2) / FWHM**2)
        error = assert_listed(result, sigmas * NOISE / gain, east, north, within=0.03)
        assert 1 < error * gain / NOISE < 1.6  # Its width is free too.


@pytest.mark.slow
@pytest.mark.parametrize(
    "place", [(0.7, 0.4), pytest.param((3, 1.6), marks=pytest.mark.slow), (-9, 4)]
)
def test_the_phase_centre_is_imaged_beside_a_brighter_neighbour(place):
    rows = array()
    signal = source(rows, 5e-3, 0, 0, 40) + source(rows, 40e-3, *place, 50)
    result = scoreimg.sample_posterior(observed(rows, signal), **QUICK)
    sky, (east, north) = result.sky, result.plan.field.offset
    central = np.hypot(sky.east_rad + east, sky.north_rad[:, None] + north) < 200 * MAS
    listed = sum(each["flux_jy"]["mean"] for each in result.summary()["sources"])
    assert result.mean[central].sum() == pytest.approx(5e-3, rel=0.06)
    assert result.mean[~central].sum() + listed == pytest.approx(40e-3, rel=0.03)
    assert not result.fit.disagreements


@pytest.mark.slow
def test_a_faint_target_keeps_the_image_from_a_bright_neighbour():
    rows = array()
    signal = source(rows, 6.5 * NOISE, 0.02, 0) + source(rows, 20e-3, -6, 2, 30)
    plan = scoreimg.inspect(observed(rows, signal), gains="off")
    assert plan.field.holds((0, 0)) and [x.point for x in plan.field.sources] == [False, True]


def test_a_bright_source_beyond_the_beam_leaves_the_noise_as_it_is():
    rows = array()
    signal = source(rows, 5e-3, 0, 0, 40) + source(rows, 0.3, -30, 33, dimmed=False)
    result = scoreimg.sample_posterior(observed(rows, signal), **QUICK)
    assert result.plan.noise.scale == pytest.approx(1, abs=0.03)
    assert assert_listed(result, 0.3, -30, 33, within=1e-4) < 2 * NOISE
    assert "as dimmed by the primary beam" in " ".join(result.notes)


@pytest.mark.slow
def test_a_ring_beside_the_field_is_modelled_by_its_shape():
    rows, angles = array(), np.arange(24) * np.pi / 12
    ring = sum(source(rows, 1e-3, 8 + 0.12 * np.sin(x), 0.12 * np.cos(x), 20) for x in angles)
    result = scoreimg.sample_posterior(observed(rows, ring + source(rows, 5e-3, 0, 0, 40)), **QUICK)
    assert_listed(result, 24e-3, 8, 0)
    assert result.summary()["sources"][0]["flux_jy"]["mean"] == pytest.approx(24e-3, rel=0.05)
    assert not result.fit.disagreements


def test_gains_are_learnt_from_a_bright_source_outside_the_field():
    rows, rng = array(), np.random.default_rng(1)
    first, second = rng.normal(0, 0.3, 30)[rows.stations[1]]
    shift = np.stack([rows.u, rows.v], 1)
    phase = first - second - shift @ np.linalg.lstsq(shift, first - second)[0]
    signal = (source(rows, 3e-3, 0, 0, 30) + source(rows, 0.1, 8, -5)) * np.exp(1j * phase)
    result = scoreimg.sample_posterior(observed(rows, signal), samples=2)
    assert_listed(result, 0.1, 8, -5)
    assert result.flux_jy.mean() == pytest.approx(3e-3, rel=0.08)
    assert len(result.sources) == 1 and not result.fit.disagreements


@pytest.mark.slow
def test_a_bright_neighbours_structure_is_not_taken_for_gains():
    rows = array()
    double = source(rows, 50e-3, -8, 4) + source(rows, 10e-3, -8.06, 4.03, 30)
    plan = scoreimg.inspect(observed(rows, source(rows, 5e-3, 0, 0, 40) + double))
    (found,) = plan.field.sources
    assert not plan.instrument.gains
    assert found.flux_jy / plan.beam.gain(*found.centroid) == pytest.approx(60e-3, rel=0.02)


@pytest.mark.slow
def test_phase_errors_do_not_move_the_sky_onto_a_compact_neighbour():
    rows = array(1400)
    first, second = np.random.default_rng(3).normal(0, 0.4, 30)[rows.stations[1]]
    signal = source(rows, 30e-3, 0, 0, 400) + source(rows, 4e-3, 9, -6, 60, dimmed=False)
    field = scoreimg.inspect(observed(rows, signal * np.exp(1j * (first - second)))).field
    assert field.offset == (0, 0)
    assert [np.divide(x.place, ARCSEC).round().tolist() for x in field.sources] == [[9, -6]]


@pytest.mark.slow
def test_a_neighbour_across_the_edge_of_a_given_field_is_not_taken_for_gains():
    rows = array()
    signal = source(rows, 20e-3, 0, 0, 50) + source(rows, 10e-3, 0.64, 0.1, 60)
    result = scoreimg.sample_posterior(observed(rows, signal), size=128, pixel="10mas", samples=2)
    listed = sum(each["flux_jy"]["mean"] for each in result.summary()["sources"])
    assert result.gains is None and result.flux_jy.mean() + listed == pytest.approx(30e-3, rel=0.02)


def test_a_source_too_faint_for_the_preview_is_found_in_all_the_data(monkeypatch):
    for module in (observation, lookout):
        monkeypatch.setattr(module, "PREVIEW_ROWS", 1500)
    rows = array(3000)
    signal = source(rows, 20e-3, 0, 0, 60) + source(rows, 12 * NOISE, 6, -7, dimmed=False)
    result = scoreimg.sample_posterior(observed(rows, signal), **QUICK)
    assert_listed(result, 12 * NOISE * 16 ** (85 / FWHM**2), 6, -7, within=0.05)


def test_what_cannot_be_modelled_beyond_the_field_is_named_by_the_check_of_fit():
    rows = array()
    signal = source(rows, 5e-3, 0, 0, 40) + source(rows, -12 * NOISE, 4, -6, dimmed=False)
    verdict = scoreimg.sample_posterior(observed(rows, signal), **QUICK).fit.verdict
    assert "at 4″ East and -6″ North" in verdict


def test_smearing_is_allowed_for_in_the_image_and_beside_it():
    """Each row is the mean of 5 × 5 that span a channel of 500 MHz and 30 s."""
    antennas, signal = random_antennas(np.random.default_rng(0), 6000, 30), 0
    fine = track(antennas, 1.25e-3, hours=1, step_s=6)
    ticks = np.arange(len(fine)).reshape(-1, 435)
    for tick in range(5):
        part = fine[ticks[tick:-4:25].ravel()]
        for stretch in 1 + (np.arange(5) - 2) * 100e6 / fine.frequency_hz[0]:
            at = replace(part, u=part.u * stretch, v=part.v * stretch, w=part.w * stretch)
            signal += (source(at, 20e-3, 9, -7, 25) + source(at, 2e-3, -10, -3)) / 25
    rows = with_depth(fine[ticks[2:-4:25].ravel()], NOISE)
    rows = observed(replace(rows, target=Target("", 250.0, -30.0), telescope="ALMA"), signal)
    told = scoreimg.sample_posterior(replace(rows, resolutions={0: Resolution(500e6, 30)}), **QUICK)
    long = rows[rows.baseline > 1.5e6]
    truth = source(long, 20e-3, 9, -7, 25)
    assert (long.vis * truth.conj() / np.abs(truth)).real.mean() < 0.95 * np.abs(truth).mean()
    kept = np.abs(predict(told.mean * told.plan.primary_beam, told.sky, long.u, long.v))
    assert kept.mean() == pytest.approx(np.abs(truth).mean(), rel=0.02)
    assert assert_listed(told, 2e-3, -10, -3) < 0.05 * 2e-3


@pytest.mark.slow
def test_east_and_north_set_the_centre_and_the_rest_is_listed():
    rows = array()
    signal = source(rows, 20e-3, 0, 0, 40) + source(rows, 3e-3, -5, 2, 30)
    data = observed(rows, signal)
    result = scoreimg.sample_posterior(data, east="-5arcsec", north="2arcsec", **QUICK)
    assert result.sky.dec_deg == pytest.approx(-30 + 2 / 3600, abs=1e-8)
    assert result.sky.ra_deg == pytest.approx(250 - 5 / 3600 / np.cos(np.pi / 6), abs=1e-7)
    assert result.flux_jy.mean() == pytest.approx(3e-3, rel=0.08)
    assert_listed(result, 20e-3, 0, 0)


@pytest.mark.slow
def test_a_flux_is_named_for_its_scales_unless_a_single_dish_gives_the_rest():
    rows = array(1000, innermost=0.12)
    data = observed(rows, source(rows, 0.1, 0, 0, 250) + source(rows, 0.2, 0, 0, 3400))
    data = replace(data, telescope="")
    alone = scoreimg.sample_posterior(data, **QUICK)
    scales = alone.summary()["total_flux_holds_scales_up_to_arcsec"]
    assert scales < 4 and f"on scales up to {scales:.3g}″" in " ".join(alone.notes)
    assert "Total flux" not in " ".join(alone.notes) and alone.flux_jy.mean() < 0.15
    both = scoreimg.sample_posterior(data, total_flux="300mJy,5mJy", **QUICK)
    assert both.flux_jy.mean() == pytest.approx(0.3, abs=0.015)
    assert not both.fit.disagreements


@pytest.mark.parametrize("given", ["300mJy", "300,5", "300mJy,-5mJy", 0.3])
def test_a_total_flux_needs_units_and_an_error(given):
    with pytest.raises(scoreimg.ScoreimgError, match="total_flux = "):
        scoreimg.inspect(array(), total_flux=given)


@pytest.mark.slow
def test_a_field_grows_until_it_holds_a_crowd_that_clean_cannot_see():
    rows, rng = array(250, 0.1, count=12), np.random.default_rng(2)
    places = np.vstack([[0, 0], rng.uniform(-9, 9, (25, 2))])
    clumps = [source(rows, 0.02 if any(x) else 0.1, *x, 900) for x in places]
    plan = scoreimg.inspect(observed(with_depth(rows, 3e-4), sum(clumps)), gains="off")
    assert all(plan.field.holds(place * ARCSEC) for place in places)


@pytest.mark.slow
def test_one_pointing_of_the_antennae_is_held_and_its_executions_stay_aligned(real_data, tmp_path):
    with tarfile.open(real_data / "alma/antennae/north.ms.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    result = scoreimg.sample_posterior(next(tmp_path.glob("*.ms")), field=11, samples=4)
    seen = result.mean * result.plan.primary_beam
    assert seen[3:-3, 3:-3].sum() > 0.98 * seen.sum()
    assert np.abs(result.gains.offsets_rad.mean(-1)).max() < 0.5 * ARCSEC
    assert not result.fit.disagreements


def test_pixels_over_an_arcminute_are_refused():
    rows = array(100)
    with pytest.raises(scoreimg.ScoreimgError, match="the sky is not flat"):
        scoreimg.inspect(observed(replace(rows, u=rows.u / 200, v=rows.v / 200), 1))


def test_uncalibrated_vlbi_phases_are_refused_by_name(real_data):
    path = real_data / "vlbi/m87_2017/SR1_M87_2017_100_lo_hops_netcal_StokesI.uvfits"
    with pytest.raises(scoreimg.ScoreimgError, match="imaging from closures needs"):
        scoreimg.inspect(path, gains="off")
