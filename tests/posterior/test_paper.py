import numpy as np
import torch

from scoreimg import Sky, Visibilities
from scoreimg.posterior.draw import draw
from scoreimg.posterior.paper.gridding import Gridded, grid
from scoreimg.posterior.paper.sampler import PaperSampler
from scoreimg.priors.prior import GaussianPrior
from tests.truths import MAS, annulus, dense_covariance, fourier_matrix, red_power, with_noise

CPU = torch.device("cpu")


def test_gridding_equals_a_direct_sum_over_each_cell():
    rng, sky = np.random.default_rng(0), Sky(16, 10 * MAS)
    cell = 1 / sky.field_rad
    u, v = annulus(rng, 500, cell, 7 * cell)
    vis = with_noise(rng, u, v, np.exp(1j * u / cell), 0.01)
    gridded = grid(vis, sky)
    u, v = np.r_[u, -u] / cell, np.r_[v, -v] / cell
    values, weight = np.r_[vis.vis, vis.vis.conj()], np.r_[vis.weight, vis.weight]
    grown = 0
    for row in range(-7, 8):
        for column in range(-7, 8):
            # Rows run North and columns West, and the FFT's sign is the opposite of ours.
            du, dv = u - column, v + row
            distance = np.maximum(abs(du), abs(dv))
            if not (distance < 0.5).any():
                assert np.isinf(gridded.variance[row, column]).all()
                continue
            own = weight * np.sinc(du) * np.sinc(dv) * (distance < 0.5)
            np.testing.assert_allclose(gridded.vis[row, column], np.average(values, weights=own))
            half = max(0.5, np.sort(distance)[4])
            grown += half > 0.5
            wide = weight * np.sinc(du / 2 / half) * np.sinc(dv / 2 / half) * (distance <= half)
            scatter = np.cov([values.real, values.imag], aweights=wide).diagonal()
            expected = scatter * (own**2).sum() / own.sum() ** 2
            np.testing.assert_allclose(gridded.variance[row, column], expected)
    assert grown > 10


def test_gridded_visibilities_are_the_fft_of_the_sky():
    rng, sky = np.random.default_rng(0), Sky(8, 10 * MAS)
    image = rng.random((8, 8))
    u, v = (np.indices((7, 7)).reshape(2, -1).repeat(3, 1) - 3) / sky.field_rad
    clean = fourier_matrix(8, sky.pixel_rad, u, v) @ image.ravel()
    gridded = grid(Visibilities(u, v, clean, np.ones(len(u))), sky)
    measured = np.isfinite(gridded.variance[..., 0])
    assert measured.sum() == 49
    expected = np.fft.fft2(np.fft.ifftshift(image))
    np.testing.assert_allclose(gridded.vis[measured], expected[measured], atol=1e-9)


def test_gaussian_samples_follow_the_linear_recursion():
    size, wide, steps, count = 8, 16, 300, 1500
    rng, power = np.random.default_rng(0), red_power(size)
    cells = [(0, 0), (0, 1), (1, 0), (1, -2), (2, 3), (3, -1), (4, 4), (5, 1), (2, -6)]
    spectrum = np.fft.fft2(rng.normal(size=(wide, wide)))
    gridded = Gridded(np.zeros((wide, wide), complex), np.full((wide, wide, 2), np.inf))
    y, x = np.indices((wide, wide)).reshape(2, -1) - wide // 2
    rows, data, variance, gamma = [], [], [], []
    for ky, kx in cells:
        noise = rng.uniform(0.5, 4, 2)
        for sign in (1, -1):
            gridded.vis[sign * ky, sign * kx] = spectrum[sign * ky, sign * kx]
            gridded.variance[sign * ky, sign * kx] = noise
        wave = np.exp(-2j * np.pi * (ky * y + kx * x) / wide) / wide
        for part, level in list(zip((np.real, np.imag), noise, strict=True))[: 1 + any((ky, kx))]:
            rows.append(part(wave))
            data.append(part(spectrum[ky, kx]) / wide)
            variance.append(level / wide**2)
            gamma.append(0.5 if any((ky, kx)) else 1)
    rows, data, variance, gamma = map(np.array, (rows, data, variance, gamma))
    inside = (y >= -4) & (y < 4) & (x >= -4) & (x < 4)

    eye, prior = np.eye(size**2), dense_covariance(power)
    mean, covariance, dt = np.zeros(size**2), eye, (1 - 1e-5) / steps
    for t in 1 - dt * np.arange(steps):
        beta, mu = 0.01 + 19.99 * t, np.exp(-(0.01 * t + 19.99 * t**2 / 2) / 2)
        std2 = 1 - mu**2
        gain = rows[:, inside].T / (mu**2 * variance + std2 * gamma)
        pull = np.linalg.inv(mu**2 * prior + std2 * eye) + gain @ rows[:, inside]
        step, leak = eye + dt * beta * (eye / 2 - pull), dt * beta * gain @ rows[:, ~inside]
        mean = step @ mean + dt * beta * mu * gain @ data
        covariance = step @ covariance @ step.T + std2 * leak @ leak.T + beta * dt * eye

    sampler = PaperSampler(gridded, 1.0, GaussianPrior(torch.from_numpy(power)), CPU, steps)
    samples = draw(sampler, range(count), size, 0, CPU).flatten(1).numpy()
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (samples - mean).T)
    assert np.abs(whitened.mean(1)).max() < 4 / np.sqrt(count)
    assert np.abs(np.cov(whitened) - eye).max() < 6 / np.sqrt(count)
