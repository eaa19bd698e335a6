"""Independent truths: direct sums and dense matrices, with no code of the package in them."""

import numpy as np

from scoreimg import Visibilities

MAS = np.radians(1 / 3.6e6)


def fourier_matrix(size, pixel_rad, u, v):
    """A, such that V = A·image.ravel(), for an image with East left and North up."""
    row, column = np.indices((size, size)).reshape(2, -1)
    east, north = (size // 2 - column) * pixel_rad, (row - size // 2) * pixel_rad
    return np.exp(2j * np.pi * (np.outer(u, east) + np.outer(v, north)))


def annulus(rng, count, shortest, longest):
    """Baselines that thin outwards, and lack the short spacings."""
    length = shortest + (longest - shortest) * rng.random(count) ** 1.5
    angle = rng.uniform(0, 2 * np.pi, count)
    return length * np.sin(angle), length * np.cos(angle)


def with_noise(rng, u, v, clean, point_noise):
    """Uneven, honest weights, under which a point source's flux has the error `point_noise`."""
    weight = rng.uniform(0.5, 1.5, len(u))
    weight /= weight.sum() * point_noise**2
    noise = (rng.normal(size=len(u)) + 1j * rng.normal(size=len(u))) / np.sqrt(weight)
    return Visibilities(u, v, clean + noise, weight)


def gaussian_source(u, v, flux, east_mas, north_mas, sigma_mas):
    envelope = np.exp(-2 * (np.pi * sigma_mas * MAS) ** 2 * (u**2 + v**2))
    return flux * envelope * np.exp(2j * np.pi * (u * east_mas + v * north_mas) * MAS)


def blob_observation(seed=0, count=4000, noise=1e-4, flux=0.05, at=(0, 0), sigma_mas=40):
    rng = np.random.default_rng(seed)
    u, v = annulus(rng, count, 5e4, 3e6)
    return with_noise(rng, u, v, gaussian_source(u, v, flux, *at, sigma_mas), noise)


def dense_covariance(power):
    """The covariance of a periodic field whose unitary Fourier modes have variance `power`."""
    size = len(power)
    kernel = np.fft.ifft2(power).real
    row, column = np.indices((size, size)).reshape(2, -1)
    return kernel[(row[:, None] - row) % size, (column[:, None] - column) % size]


def red_power(size, pixel_std=0.3):
    k = np.hypot(*np.meshgrid(*[np.fft.fftfreq(size, 1 / size)] * 2))
    power = (1 + (k / 3) ** 2) ** -1.7
    return power * pixel_std**2 / power.mean()
