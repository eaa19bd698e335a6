import numpy as np
import pytest

from scoreimg.sky import MAS
from scoreimg.vlbi.scattering import blur_kernel, deblur
from tests.vlbi.arrays import coverage


def gaussian(length, fwhm_mas_at_1cm, wavelength_cm):
    return np.exp(-((np.pi * fwhm_mas_at_1cm * MAS * wavelength_cm**2 * length) ** 2) / np.log(16))


def kernel(length, angle_deg, wavelength_cm):
    uv = np.array([length]) * np.exp(1j * np.radians(angle_deg))
    return blur_kernel(uv.imag, uv.real, np.array([29.9792458e9 / wavelength_cm]))[0]


@pytest.mark.parametrize(("angle_deg", "fwhm"), [(81.9, 1.380), (171.9, 0.703)])
def test_short_baselines_see_the_published_gaussian(angle_deg, fwhm):
    assert kernel(3e5, angle_deg, 20) == pytest.approx(gaussian(3e5, fwhm, 20), rel=1e-3)


def test_long_baselines_keep_more_than_the_gaussian_would():
    assert 2 * gaussian(8e9, 1.380, 0.13) < kernel(8e9, 81.9, 0.13) < 0.5


def test_deblurring_adds_refractive_noise_and_keeps_the_ratio_of_signal_to_it():
    vis = coverage(sigma=0.003)
    sharp = deblur(vis, refractive_noise_jy=0.004)
    assert sharp.vis * blur_kernel(vis.u, vis.v, vis.frequency_hz) == pytest.approx(1)
    assert np.abs(sharp.vis) * np.sqrt(sharp.weight) == pytest.approx(1 / 0.005)
