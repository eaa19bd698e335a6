"""The image that CLEAN would show: a model in a Gaussian beam, with its residual added."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import fft, signal

from scoreimg.analysis.resolution import Beam, fit_beam
from scoreimg.options.imaging import ProductOptions


@dataclass(frozen=True, eq=False)
class Restorer:
    """Briggs's weights depend only on the place in the uv plane, so they are a filter on the
    naturally weighted residual, and need no further pass over the data.
    """

    beam: Beam
    weights: np.ndarray
    """As an rfft2, over the natural ones."""

    dirty_beam: np.ndarray
    """The natural one, on a grid of twice the image's size, with a peak of 1."""

    @classmethod
    def of(cls, dirty_beam: np.ndarray, pixel_rad: float, options: ProductOptions) -> Self:
        size, dirty_beam = len(dirty_beam) // 2, dirty_beam / dirty_beam.max()
        # The residual is cut off at the field's edge, so its power leaks into cells without data.
        leaking, density = (_by_cell(dirty_beam, window) for window in ("bartlett", "parzen"))
        typical = np.average(leaking, weights=leaking)
        weights = (density / leaking).clip(0, 1) / (
            1 + 25 / 100**options.robust * leaking / typical
        )
        middle = fft.rfft2(
            fft.ifftshift(dirty_beam[size // 2 : -size // 2, size // 2 : -size // 2])
        )
        beam = fit_beam(fft.fftshift(fft.irfft2(weights * middle)))
        if given := options.beam:
            fitted, beam = beam, Beam.of(given[0] / pixel_rad, given[1] / pixel_rad, given[2])
            widths, axes = np.linalg.eigh(beam.covariance - fitted.covariance)
            waves = np.stack(np.meshgrid(fft.fftfreq(size), fft.rfftfreq(size), indexing="ij"), -1)
            weights *= np.exp(-2 * np.pi**2 * (waves @ axes) ** 2 @ widths.clip(0))
        return cls(beam, weights / fft.irfft2(weights * middle)[0, 0], dirty_beam)

    @cached_property
    def natural(self) -> Beam:
        return fit_beam(self.dirty_beam)

    def __call__(self, model: np.ndarray, residual: np.ndarray, gain: np.ndarray) -> np.ndarray:
        """In Jy/beam. The `residual` is as the dishes see it, through the primary beam's `gain`."""
        return self.beam.blur(model) + fft.irfft2(self.weights * fft.rfft2(residual)) / gain


def _by_cell(dirty_beam: np.ndarray, window: str) -> np.ndarray:
    """The weight in each cell of the uv plane, smoothed by a window's transform."""
    size, taper = len(dirty_beam) // 2, signal.get_window(window, len(dirty_beam))
    folded = (dirty_beam * np.outer(taper, taper)).reshape(2, size, 2, size).sum((0, 2))
    cells = fft.rfft2(folded).real
    return cells.clip(1e-12 * cells.max())
