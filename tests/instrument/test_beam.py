from dataclasses import replace

import pytest

import scoreimg
from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.sky import shown_angle
from scoreimg.visibilities.target import Target
from tests.truths import MAS, blob_observation


@pytest.mark.parametrize(
    ("telescope", "dish_m", "ghz", "arcsec"),
    [
        ("EVLA", None, 6, 420),
        ("NOEMA", 15, 100, 50),
        ("ALMA", 7, 230, 43.4),
        ("ALMA", None, 300, 19.4),
    ],
)
def test_each_telescope_has_its_published_beam(telescope, dish_m, ghz, arcsec):
    vis = replace(blob_observation(count=9), telescope=telescope, dish_m=dish_m)
    assert PrimaryBeam.of(vis, 1e9 * ghz).gain(500 * arcsec * MAS, 0) == pytest.approx(
        0.5, abs=2e-3
    )


@pytest.mark.parametrize("telescope", ["ALMA", "CARMA"])
def test_the_beam_stays_on_the_pointing_and_an_unknown_one_is_said_to_be_assumed(telescope):
    vis, centre = blob_observation(), Target("", 240.0, -42.0)
    pointing = replace(centre, dec_deg=-42 + 4 / 3600)
    hz = 0 * vis.u + 697e9
    vis = replace(vis, frequency_hz=hz, target=centre, pointing=pointing, dish_m=12)
    plan = scoreimg.inspect(replace(vis, telescope=telescope), pixel="15mas", size=64)
    assert plan.primary_beam[32, 32] == pytest.approx(0.53, abs=0.005)
    assert plan.primary_beam[63, 32] > plan.primary_beam[0, 32]
    assert ("of CARMA is assumed" in " ".join(plan.notes)) == (telescope == "CARMA")


@pytest.mark.parametrize(
    ("mas", "shown"), [(0.042, "42 µas"), (9.14, "9.14 mas"), (-2500, "-2.5″"), (3e5, "5′")]
)
def test_angles_are_shown_in_the_unit_that_suits_them(mas, shown):
    assert shown_angle(mas * MAS) == shown
