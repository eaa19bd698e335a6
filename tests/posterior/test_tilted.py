from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from scoreimg import ScoreimgError, Sky
from scoreimg.posterior.draw import draw
from scoreimg.posterior.guided import GuidedDenoiser
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.posterior.sampler import DiffusionSampler
from scoreimg.posterior.solver import Systems
from scoreimg.posterior.tilted import TiltedDenoiser
from scoreimg.priors.diffusion import Noise
from scoreimg.priors.disks import visible_disk
from scoreimg.priors.drawing import visible
from scoreimg.priors.prior import GaussianPrior
from scoreimg.priors.skies import random_sky
from scoreimg.priors.store import load_prior
from tests.selfcal.arrays import coverage, observed, two_blobs
from tests.truths import (
    MAS,
    annulus,
    blob_observation,
    dense_covariance,
    fourier_matrix,
    red_power,
    with_noise,
)

CPU = torch.device("cpu")
CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(
    ("point_noise", "guided"),
    [
        (3.0, False),
        pytest.param(0.1, False, marks=pytest.mark.slow),
        pytest.param(0.01, False, marks=pytest.mark.slow),
        (0.1, True),
    ],
)
def test_gaussian_posterior_is_the_closed_form_without_short_spacings(point_noise, guided, device):
    """In deeper data, `GuidedDenoiser` needs a prior that heeds its guide: see the next test."""
    size, count, rng = 32, 400, np.random.default_rng(0)
    sky, power, device = Sky(size, 10 * MAS), red_power(size), torch.device(device)
    prior = dense_covariance(power)
    truth = 0.2 + np.linalg.cholesky(prior) @ rng.normal(size=size**2)
    u, v = annulus(rng, 1500, 2 / sky.field_rad, 12 / sky.field_rad)
    matrix = fourier_matrix(size, sky.pixel_rad, u, v)
    vis = with_noise(rng, u, v, matrix @ truth, point_noise)
    weighted = matrix.conj().T * vis.weight
    covariance = np.linalg.inv(np.linalg.inv(prior) + (weighted @ matrix).real)
    mean = 0.2 + covariance @ (weighted @ (vis.vis - 0.2 * matrix.sum(1))).real

    gaussian = GaussianPrior(torch.from_numpy(power), 0.2, guided=guided)
    sampler = DiffusionSampler(Quadratic.of([vis], sky), 1.0, gaussian, device)
    samples = draw(sampler, range(count), size, 0, device).flatten(1).double().numpy()

    std, flux, flux_std = np.sqrt(covariance.diagonal()), samples.sum(1), np.sqrt(covariance.sum())
    measured = {
        "pixel mean": np.sqrt(np.mean(((samples.mean(0) - mean) / std) ** 2)),
        "pixel std": np.mean(samples.std(0) / std),
        "flux mean": (flux.mean() - mean.sum()) / flux_std,
        "flux std": flux.std() / flux_std,
    }
    # 400 samples alone put the means 0.05σ off, and the flux's spread 3.5%.
    assert measured["pixel mean"] < 0.12
    assert measured["pixel std"] == pytest.approx(1, abs=0.05)
    assert abs(measured["flux mean"]) < 0.2
    assert measured["flux std"] == pytest.approx(1, abs=0.12)


@pytest.mark.slow
def test_the_default_samplers_spread_is_its_distance_from_known_skies():
    """If the truth is one more sample, the mean of n misses it by their spread times √(1 + 1/n)."""
    size, count, rng = 64, 8, np.random.default_rng(0)
    sky, prior = Sky(size, 10 * MAS), load_prior("disks")
    assert prior.guided
    u, v = annulus(rng, 1500, 0.7 / sky.field_rad, 24 / sky.field_rad)
    matrix, missed, spread = fourier_matrix(size, sky.pixel_rad, u, v), 0, 0
    for seed in range(6):
        truth = visible_disk(rng, size).ravel()
        vis = with_noise(rng, u, v, matrix @ truth, 0.02)
        sampler = DiffusionSampler(Quadratic.of([vis], sky), 1.0, prior, CPU)
        samples = draw(sampler, range(count), size, seed, CPU).flatten(1).double().numpy()
        errors = (samples - truth) @ matrix.T * np.sqrt(vis.weight)
        missed += np.sum(np.abs(errors.mean(0)) ** 2)
        spread += errors.var(0, ddof=1).sum() * (1 + 1 / count)
    # Other draws of six skies scatter by 3%.
    assert np.sqrt(missed / spread) == pytest.approx(1, abs=0.12)


@pytest.mark.slow
def test_flux_that_hides_in_a_wide_central_hole_has_a_wide_error():
    """The baselines start at 4 cycles across the field."""
    sky, rng, missed, spread = Sky(48, 10 * MAS), np.random.default_rng(0), 0, 0
    u, v = annulus(rng, 1500, 4 / sky.field_rad, 20 / sky.field_rad)
    matrix, prior = fourier_matrix(48, sky.pixel_rad, u, v), load_prior("general")
    for seed in range(6):
        truth = visible(random_sky, rng, 48)
        quadratic = Quadratic.of([with_noise(rng, u, v, matrix @ truth.ravel(), 0.1)], sky)
        peak = ridge_estimate(quadratic).peak
        samples = peak * draw(
            DiffusionSampler(quadratic, peak, prior, CPU), range(4), 48, seed, CPU
        )
        errors = np.log(samples.sum((1, 2)).numpy() / truth.sum())
        missed, spread = missed + errors.mean() ** 2, spread + errors.var(ddof=1) * (1 + 1 / 4)
    assert 0.5 < np.sqrt(missed / spread) < 2


def test_every_sample_fits_deep_data_that_resolve_far_less_than_a_pixel():
    rows = coverage(20, hours=0.5, executions=3)
    vis = observed(rows, two_blobs(rows), np.random.default_rng(2))
    quadratic = Quadratic.of([vis], Sky(48, 15 * MAS))
    sampler = DiffusionSampler(quadratic, 3e-3, load_prior("general"), CPU)
    samples = 3e-3 * draw(sampler, range(16), 48, 0, CPU)
    assert quadratic.chi2(samples).max() < 1.05
    assert samples.sum((1, 2)).numpy() == pytest.approx(0.3, rel=0.005)


def test_a_sample_does_not_depend_on_its_batch(float32):
    quadratic = Quadratic.of([blob_observation()], Sky(32, 20 * MAS))
    sampler = DiffusionSampler(quadratic, 2e-3, load_prior("disks"), CPU, steps=16)
    together, alone = sampler(Noise(5, [0, 1, 2], 32, CPU)), sampler(Noise(5, [2], 32, CPU))
    assert (together[2] - alone[0]).std() < 0.02 * (together[2] - together[1]).std()


@pytest.mark.parametrize(
    "name", ["general", Path(__file__).parents[1] / "stored/1/prior.safetensors"]
)
def test_a_level_never_waits_for_a_value_from_its_device(name):
    """Meta tensors hold no values, so asking for one raises, as does mixing in a CPU tensor."""
    quadratic = Quadratic.of([blob_observation()], Sky(32, 20 * MAS))
    meta, prior = torch.device("meta"), load_prior(name)
    denoise = (GuidedDenoiser if prior.guided else TiltedDenoiser)(
        prior, Systems(quadratic, meta, flux=2e-3)
    )
    with mock.patch.object(torch, "autocast", mock.MagicMock()):  # which knows no meta device
        mean = denoise(denoise(torch.empty(2, 32, 32, device=meta), 1.0), 0.5)
    assert (mean.device, mean.shape) == (meta, (2, 32, 32))


def test_a_diverging_prior_is_announced():
    broken = GaussianPrior(torch.full((32, 32), torch.nan))
    quadratic = Quadratic.of([blob_observation()], Sky(32, 20 * MAS))
    with pytest.raises(ScoreimgError, match="diverged"):
        draw(DiffusionSampler(quadratic, 2e-3, broken, CPU, steps=4), range(2), 32, 0, CPU)
