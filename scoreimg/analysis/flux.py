"""Brightness as a temperature."""

import numpy as np
from scipy.constants import Boltzmann, Planck, speed_of_light


def brightness_temperature(jy_per_sr: np.ndarray, frequency_hz: float) -> np.ndarray:
    """In kelvin, by Planck's law; 0 where the brightness is not positive."""
    ratio = 2 * Planck * frequency_hz**3 / speed_of_light**2 / (1e-26 * jy_per_sr.clip(1e-100))
    return np.where(jy_per_sr > 0, Planck * frequency_hz / Boltzmann / np.log1p(ratio), 0)


def kelvin_a_jansky(frequency_hz: float) -> float:
    """Of 1 Jy/sr, by the law of Rayleigh and Jeans, which keeps sums and signs."""
    return 1e-26 * speed_of_light**2 / (2 * Boltzmann * frequency_hz**2)
