"""What must hold for any data."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

import scoreimg
from scoreimg import Sky, Visibilities
from scoreimg.products.fits import image_hdu, read_samples, write_stack
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.target import Target
from tests.truths import MAS, blob_observation

VIS = blob_observation(count=1000, sigma_mas=30)
few = settings(max_examples=3)


def imaged(vis):
    return scoreimg.sample_posterior(vis, pixel="20mas", size=32, samples=2, steps=16).samples


@pytest.fixture(scope="module")
def plain():
    return imaged(VIS)


def assert_same(samples, expected):
    assert (samples - expected).std() < 0.05 * (expected[0] - expected[1]).std()


@few
@given(st.floats(-120, 120), st.floats(-120, 120))
def test_shifting_a_source_shifts_its_image(plain, east_mas, north_mas):
    turn = np.exp(2j * np.pi * (VIS.u * east_mas + VIS.v * north_mas) * MAS)
    before, after = (
        np.array(ndimage.center_of_mass(x.mean(0) ** 2))
        for x in (plain, imaged(replace(VIS, vis=turn * VIS.vis)))
    )
    assert 20 * (after - before) == pytest.approx([north_mas, -east_mas], abs=2)


@few
@given(st.floats(-6, 6))
def test_scaling_the_data_scales_the_images(plain, decades):
    assert_same(imaged(replace(VIS, vis=10**decades * VIS.vis)) / 10**decades, plain)


@few
@given(st.integers(0, 2**32))
def test_row_order_and_conjugation_change_nothing(plain, seed):
    rng = np.random.default_rng(seed)
    sign = rng.choice([-1, 1], len(VIS))
    turned = Visibilities(
        sign * VIS.u, sign * VIS.v, VIS.vis.real + 1j * sign * VIS.vis.imag, VIS.weight
    )
    assert_same(imaged(turned[rng.permutation(len(VIS))]), plain)


@given(arrays(float, (4, 6), elements=st.floats(-1e9, 1e9)), st.floats(1e-12, 1e12))
def test_visibilities_read_back(tmp_path_factory, columns, weight):
    path = tmp_path_factory.getbasetemp() / "written.npz"
    u, v, real, imag = columns
    vis = Visibilities(u + 3e9 * np.arange(1, 7), v, real + 1j * imag, np.full(6, weight))
    write_npz(path, vis)
    for name in ("u", "v", "vis", "weight"):
        np.testing.assert_array_equal(getattr(scoreimg.read(path), name), getattr(vis, name))


@given(
    arrays(np.float32, (3, 4, 4), elements=st.floats(-1e6, 1e6, width=32)),
    st.floats(1e-3, 1e4),
    st.floats(0, 359.9),
    st.floats(-89, 89),
)
def test_samples_read_back_in_their_place(tmp_path_factory, samples, pixel_mas, ra, dec):
    path, sky = tmp_path_factory.mktemp("cube") / "a.fits", Sky(4, pixel_mas * MAS, ra, dec)
    write_stack(path, image_hdu(samples[0], sky, Target()).header, [3], [samples[:2], samples[2:]])
    stored = read_samples(path)
    np.testing.assert_array_equal(stored.samples, samples)
    assert stored.sky.pixel_rad == pytest.approx(sky.pixel_rad, rel=1e-9, abs=0)
    assert (stored.sky.ra_deg, stored.sky.dec_deg) == pytest.approx((ra, dec), abs=1e-9)
