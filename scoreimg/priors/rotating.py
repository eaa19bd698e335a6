"""A simulator of spectral lines: Keplerian disks, and galaxies with flat rotation curves."""

import numpy as np
from numpy.random import Generator

from scoreimg.priors.drawing import log_uniform, rotated, turbulence

_FINER, _WITHIN_A_CHANNEL = 2, (-1 / 3, 0.0, 1 / 3)


def rotating_source(rng: Generator, size: int, channels: int) -> np.ndarray:
    """(channel, y, x), with a peak of 1. The line fills about the middle half of the channels."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, _FINER * size, endpoint=False)] * 2)
    radius, tilt = rng.uniform(0.45, 0.75), np.radians(rng.uniform(25, 70))
    x, y = rotated(x / radius, y / radius, rng.uniform(0, 2 * np.pi))
    r, angle = np.hypot(x, y / np.cos(tilt)) + 0.02, np.arctan2(y / np.cos(tilt), x)
    width, fastest = log_uniform(rng, 0.6, 1.6), 0.17 * channels
    if rng.random() < 0.5:
        speed = fastest * np.tanh(0.45 / np.sqrt(r))
        brightness, depth = r ** -rng.uniform(0.3, 0.7), 5 * np.exp(-((1.5 * r) ** 3))
    else:
        speed = fastest * np.tanh(r / rng.uniform(0.1, 0.4))
        arms = np.cos(2 * angle - rng.uniform(3, 7) * np.log(r)) * rng.uniform(0.2, 0.8)
        texture = np.exp(arms + 0.4 * turbulence(rng, len(r)))
        brightness, depth = texture * np.exp(-r / 0.6), 0.1 * np.exp(-(r**6))
    middle = (channels - 1) / 2 + rng.uniform(-0.5, 0.5) + speed * np.cos(angle)
    cube = np.zeros((channels, size, size))
    for channel, plane in enumerate(cube):
        for offset in _WITHIN_A_CHANNEL:
            opacity = depth * np.exp(-0.5 * ((channel + offset - middle) / width) ** 2)
            seen = -brightness * np.expm1(-opacity)
            plane += seen.reshape(size, _FINER, size, _FINER).mean((1, 3))
    return cube / cube.max()
