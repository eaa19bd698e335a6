"""What rehearsal observes must be what a likelihood says it is."""

import numpy as np
import pytest
import torch

from scoreimg import Sky
from scoreimg.instrument.arrays import random_antennas, track, with_depth
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.posterior.solver import Systems
from scoreimg.priors.disks import visible_disk
from scoreimg.training.observing import of_many, with_gains
from tests.truths import fourier_matrix


def case(antennas, noise):
    rng = np.random.default_rng(0)
    rows = with_depth(track(random_antennas(rng, 1e6, antennas, 0.1), 1.0, hours=0.3), noise)
    return visible_disk(rng, 32), Sky(32, coarsest_pixel(rows)), rows, rng


def test_each_sky_gets_its_own_signal_and_noise():
    image, sky, rows, rng = case(12, 0.1)
    matrix = fourier_matrix(sky.size, sky.pixel_rad, rows.u, rows.v)
    hessian = ((matrix.conj().T * rows.weight) @ matrix).real
    skies = torch.from_numpy(image) * torch.linspace(0, 2, 200)[:, None, None]
    noise = of_many(skies, sky, rows, rng).b.flatten(1).numpy() - skies.flatten(1).numpy() @ hessian
    values, vectors = np.linalg.eigh(hessian)
    white = noise @ vectors[:, -100:] / np.sqrt(values[-100:])
    assert white.std() == pytest.approx(1, abs=0.02)
    assert white.mean(0).std() == pytest.approx(200**-0.5, rel=0.25)


@pytest.mark.parametrize("antennas", [6, 30])
@pytest.mark.parametrize("noise", [0.1, 1e-5])
def test_gains_leave_a_likelihood_that_the_truth_fits_and_that_is_convex_at_every_level(
    antennas, noise
):
    image, sky, rows, rng = case(antennas, noise)
    quadratic = with_gains(image, sky, rows, rng)
    chi2 = quadratic.chi2(torch.from_numpy(image)[None]).item()
    assert chi2 == pytest.approx(1, abs=4 / len(rows) ** 0.5 + antennas / len(rows))
    systems, pixels = Systems(quadratic, torch.device("cpu")), torch.eye(32**2).view(-1, 32, 32)
    for s in (1e3, 1.0, 1e-4):
        capped = s * systems.at(s, 300).hessian(pixels).flatten(1)
        assert torch.linalg.eigvalsh(capped.double())[0] > -0.5
