"""Finding lines, and the frames of their frequencies."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import scoreimg
from scoreimg.lines.channels import Lines
from scoreimg.lines.doppler import doppler
from scoreimg.lines.linked import LinkedNoise
from scoreimg.lines.sharing import Sharing
from scoreimg.options.imaging import PlanOptions
from scoreimg.planning.observation import Observation
from scoreimg.visibilities.table import Spectral
from scoreimg.visibilities.target import Target
from tests.lines.spectra import GRID, NOISE, REST_HZ, observed, profile
from tests.truths import gaussian_source


def lines_in(vis):
    return Lines.of(Observation(vis, PlanOptions.of()))


def with_free(given):
    lines = lines_in(observed())
    return lines.given(given, *lines.found, REST_HZ)


def mask(lines):
    return next(iter(lines.found.values())).line


@pytest.mark.parametrize(("frame", "name"), [("TOPOCENT", "TOPO"), ("BARYCENT", "BARY")])
@pytest.mark.parametrize("mjd", [49820.4, 60000.27, 63000.9])
def test_frequencies_come_to_lsrk_as_casacore_brings_them(frame, name, mjd):
    measures, quanta = (pytest.importorskip(f"casacore.{x}") for x in ("measures", "quanta"))
    site_m, frames = (2225142.0, -5440307.0, -2481029.0), measures.measures()
    rows = replace(observed(count=1)[:1], time_mjd=np.array([mjd]), target=Target("", 68.45, 18.17))
    try:
        frames.do_frame(frames.position("itrf", *(quanta.quantity(x, "m") for x in site_m)))
        frames.do_frame(frames.epoch("tdb", quanta.quantity(mjd, "d")))
        frames.do_frame(frames.direction("j2000", "68.45deg", "18.17deg"))
        theirs = frames.measure(frames.frequency(name, "1Hz"), "lsrk")["m0"]["value"]
    except RuntimeError:
        pytest.skip("casacore has no tables of the Earth's motion here")
    assert 3e8 * (doppler(Spectral(frame, site_m=site_m), rows)[0] - theirs) == pytest.approx(
        0, abs=20
    )


@pytest.mark.parametrize("hanning", [False, True])
@pytest.mark.parametrize("line", [0.003, 1.0, -0.003])
def test_all_of_a_line_is_found_and_free_channels_remain(line, hanning):
    found = mask(lines_in(observed(32, line, 0.02, hanning)))
    assert found[np.abs(profile(0.5 * (np.arange(32) - 15.5), line)) > 2 * NOISE].all()
    assert 4 <= found.sum() <= 18


@pytest.mark.parametrize("hanning", [False, True])
def test_a_bright_steep_continuum_off_centre_and_noisy_edges_are_no_line(hanning):
    vis = observed(64, 0, 0.3, hanning, step=40)
    sky = gaussian_source(vis.u, vis.v, 1, 3000, 900, 0) * (vis.frequency_hz / REST_HZ) ** 3
    edge = np.random.default_rng(1).normal(0, 0.1, len(vis)) * (np.arange(len(vis)) % 64 < 2)
    assert not lines_in(replace(vis, vis=vis.vis + sky + edge)).any


def test_a_line_is_left_out_of_the_continuum_and_named():
    result = scoreimg.sample_posterior(observed(line=0.05, continuum=0.01), samples=4, **GRID)
    assert result.flux_jy.mean() == pytest.approx(0.01, abs=4e-4)
    assert "Channels that hold a line are left out of the continuum: 0:" in " ".join(result.notes)


@pytest.mark.parametrize("given", ["0~3,12~15", "0:0~3;12~15", "-4~-2km/s, 2000 m/s~4 KM/S"])
def test_free_channels_may_be_given_by_number_or_by_velocity(given):
    assert np.flatnonzero(mask(with_free(given))).tolist() == [*range(4, 12)]


@pytest.mark.parametrize(("given", "cause"), [("edges", "is neither"), ("90~99km/s", "no channel")])
def test_free_channels_that_make_no_sense_are_refused(given, cause):
    with pytest.raises(scoreimg.ScoreimgError, match=cause):
        with_free(given)


def test_neighbours_count_in_full_for_a_sky_that_is_the_same_and_not_at_all_for_another():
    sharing = Sharing(np.array([5.0, 5.0]), np.array([1.0, 0.0]), np.array([1.0, 0]))
    taps, precision = sharing.taps(np.array([np.inf, 1, 1, 1, 1, 1, 2]), 0)
    assert precision == pytest.approx([5.5, 1])
    assert taps == pytest.approx(np.array([[0, 2, 2, 2, 2, 2, 1], [0, 0, 0, 11, 0, 0, 0]]) / 11)


def test_linked_noise_is_white_correlated_by_its_shares_and_the_same_on_unseen_scales():
    first, second = (
        LinkedNoise(shares, 1.2, 0, range(16), 32, torch.device("cpu"))().numpy()
        for shares in ({1: 0.6, 2: 0.8}, {2: 0.6, 3: 0.8})
    )
    assert (first.var(), (first * second).mean()) == pytest.approx((1, 0.48), abs=0.03)
    assert first.sum((1, 2)) == pytest.approx(second.sum((1, 2)), abs=1e-3)
