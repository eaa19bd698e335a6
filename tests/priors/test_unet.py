import numpy as np
import pytest
import torch

from scoreimg.priors.diffusion import Noise, sample_prior
from scoreimg.priors.disks import random_disk
from scoreimg.priors.prior import GaussianPrior
from scoreimg.priors.rings import fit_ellipses, ring_averages
from scoreimg.priors.sde import VESDE, VPSDE
from scoreimg.priors.store import load_prior
from tests.truths import red_power


def inclined_ring(size, centre=(0.1, -0.05)):
    y, x = (np.indices((size, size)) + 0.5) * 2 / size - 1
    x, y = x - centre[0], y - centre[1]
    radius = np.sqrt(1.3 * x**2 + 0.7 * y**2 - 2 * 0.2 * x * y)
    return torch.tensor(np.exp(-0.5 * ((radius - 0.5) / 0.08) ** 2), dtype=torch.float32)[None]


def noise_like(image):
    return torch.randn(image.shape, generator=torch.Generator().manual_seed(0))


def test_ellipses_of_an_inclined_ring_are_found_despite_a_companion():
    image = inclined_ring(64)
    image[0, 5:8, 5:8] = 1
    np.testing.assert_allclose(fit_ellipses(image[None])[0], [0.3, -0.2, 0.1, -0.05], atol=3e-3)


def test_ring_average_keeps_a_ring_and_removes_noise():
    image = inclined_ring(128)[None]
    maps = ring_averages(image, noise_like(image), torch.tensor([[0.3, -0.2, 0.1, -0.05]]))
    assert (maps[:, :1] - image).abs().max() < 0.01
    assert maps[:, 1].std() < 0.15


@pytest.mark.parametrize("size", [32, 64, 100, 256, 1024])
def test_disks_prior_removes_most_noise_at_any_size(size):
    clean = inclined_ring(size)
    denoised = load_prior("disks").denoise(clean + 0.1 * noise_like(clean), 0.1)
    assert (denoised - clean).std() < 0.1 * max(0.08, 14 / size)


def test_unet_has_no_flux_scale(float32):
    prior, noisy = load_prior("disks"), inclined_ring(64) + 0.1 * noise_like(inclined_ring(64))
    torch.testing.assert_close(
        prior.denoise(30 * noisy, 3.0) / 30, prior.denoise(noisy, 0.1), atol=1e-4, rtol=0
    )


def test_simulated_disks_are_non_negative_with_a_peak_of_1_or_empty():
    disks = np.array([random_disk(np.random.default_rng(seed), 32) for seed in range(300)])
    assert disks.min() == 0
    assert set(disks.max((1, 2))) == {0, 1}


@pytest.mark.parametrize("sde", [VPSDE(), VESDE(0.01, 50)])
def test_sde_marginals_solve_its_coefficients(sde):
    t = torch.linspace(0.01, 0.99, 9, dtype=torch.float64, requires_grad=True)
    mu, variance = sde.mu(t) + 0 * t, (sde.mu(t) * sde.sigma(t)) ** 2
    drift, diffusion = sde.coefficients(t)
    torch.testing.assert_close(torch.autograd.grad(mu.sum(), t)[0], drift * mu)
    growth = torch.autograd.grad(variance.sum(), t)[0]
    torch.testing.assert_close(growth, 2 * drift * variance + diffusion)
    torch.testing.assert_close(sde.time(sde.sigma(t)), t)


def test_samples_of_a_gaussian_prior_have_its_spectrum():
    power = torch.from_numpy(red_power(16))
    samples = sample_prior(GaussianPrior(power), Noise(0, range(400), 16, torch.device("cpu")))
    ratio = torch.fft.fft2(samples, norm="ortho").abs().square().mean(0) / power
    assert ratio.mean() == pytest.approx(1, abs=0.04)
    assert (ratio - 1).abs().max() < 0.3
