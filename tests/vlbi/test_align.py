import numpy as np
import pytest
import torch

from scoreimg import Sky
from scoreimg.vlbi.align import align, resized
from scoreimg.vlbi.features import find_features, half_flux_diameter


def blob(y, x, sigma=3.0):
    return np.exp(-0.5 * (np.hypot.outer(np.arange(48) - y, np.arange(48) - x) / sigma) ** 2)


def test_shifted_and_rescaled_copies_become_one_centred_image():
    copies = [(18.3, 28.0, 1.0), (20.0, 30.6, 50.0), (21.5, 27.2, 0.1)]
    planes = torch.tensor(np.array([[scale * (blob(y, x) + 1e-3)] for y, x, scale in copies]))
    expected = (blob(24, 24) + 1e-3) / (blob(24, 24) + 1e-3).sum()
    assert np.abs(align(planes, 1.0).numpy() - expected).max() < 0.01 * expected.max()


def test_an_enlarged_image_is_the_same_source_on_finer_pixels():
    fine = blob(20.0, 29.0, 5) / 4
    assert resized(torch.tensor(4 * fine[::2, ::2]), 48).numpy() == pytest.approx(fine, abs=1e-3)


def test_features_are_found_with_their_flux_and_a_flat_background_has_no_excess():
    sky, image = Sky(48, 1.0), blob(24, 14, 1.5) + 0.5 * blob(14, 34, 1.5)
    regions = find_features(image, sky, resolution_rad=12.0)
    assert [(each.east_rad, each.north_rad) for each in regions] == [(10, 0), (-10, -10)]
    assert regions[0].flux(image, sky) == pytest.approx(2 * np.pi * 1.5**2, rel=0.01)
    assert regions[0].excess(image + 3, sky) == pytest.approx(2 * np.pi * 1.5**2, rel=0.01)


def test_half_the_flux_of_a_gaussian_lies_within_its_full_width_at_half_maximum():
    found = half_flux_diameter(blob(22.3, 25.1, 5), Sky(48, 1.0))
    assert found == pytest.approx(2.355 * 5, rel=0.02)
