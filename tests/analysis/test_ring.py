import numpy as np
import pytest

from scoreimg import Sky
from scoreimg.analysis.ring import measure_ring, turn_deg
from scoreimg.analysis.ring_posterior import ring_posterior
from scoreimg.sky import UAS
from scoreimg.vlbi.synthetic import disk, double, draw

SKY, REACH = Sky(64, 2.5 * UAS), 50 * UAS


def ring(diameter=42.0, angle_deg=150.0):
    """12 µas wide, with A = 0.25, centred 7 µas east and 4 µas south."""
    position = np.add.outer(SKY.north_rad / UAS + 4, 1j * (SKY.east_rad / UAS - 7))
    ridge = np.exp(-4 * np.log(2) * ((np.abs(position) - diameter / 2) / 12) ** 2)
    return ridge * (1 + 0.5 * np.cos(np.angle(position) - np.radians(angle_deg)))


@pytest.mark.parametrize("angle_deg", [0, 90, 200])
def test_a_known_ring_gives_its_own_parameters(angle_deg):
    found = measure_ring(ring(angle_deg=angle_deg) + 0.1, SKY, REACH)
    assert found.centre_yx == pytest.approx((32 - 4 / 2.5, 32 - 7 / 2.5), abs=0.1)
    assert (found.diameter_rad / UAS, found.width_rad / UAS) == pytest.approx((42, 12), abs=0.2)
    assert abs(turn_deg(angle_deg, found.angle_deg)) < 1
    assert found.contrast == pytest.approx(0.1 / 1.1, abs=0.005)
    assert measure_ring(ring(), SKY, REACH).asymmetry == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("source", [disk, double, lambda at, day: np.exp(-(np.abs(at / 20) ** 2))])
def test_other_shapes_are_not_rings(source):
    assert ring_posterior(draw(source, SKY, 0, 1)[None], SKY, REACH) is None


def test_errors_are_the_spread_of_the_samples_also_across_north():
    samples = np.array([ring(40, 350), ring(42, 0), ring(44, 10)])
    found = ring_posterior(samples, SKY, REACH).estimates()
    assert found["diameter_uas"][1:] == pytest.approx((42, 2), abs=0.1)
    assert turn_deg(0, found["angle_deg"].mean) == pytest.approx(0, abs=0.5)
    assert found["angle_deg"].std == pytest.approx(10, abs=0.5)
