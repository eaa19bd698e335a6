"""The beam that CLEAN would quote, and the resolution that the samples reach."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import fft, ndimage

from scoreimg.posterior.blur import convolve, spectra_of
from scoreimg.sky import shown_angle

_MAIN_LOBE = 0.35  # of the peak, as CASA fits it


@dataclass(frozen=True)
class Beam:
    """A Gaussian with a peak of 1, exp(−pᵀ·curvature·p) for p = (row, column)."""

    curvature: np.ndarray

    @classmethod
    def of(cls, major: float, minor: float, angle_deg: float) -> Self:
        cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
        axes = np.array([[cos, -sin], [sin, cos]]) / [[major], [minor]]
        return cls(np.log(16) * axes.T @ axes)

    @property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(2 * self.curvature)

    @property
    def major(self) -> float:
        """The full width at half maximum, in pixels."""
        return float(np.sqrt(np.log(16) / np.linalg.eigvalsh(self.curvature)[0]))

    @property
    def minor(self) -> float:
        return float(np.sqrt(np.log(16) / np.linalg.eigvalsh(self.curvature)[1]))

    @property
    def angle_deg(self) -> float:
        """Of the major axis, East of North."""
        north, west = np.linalg.eigh(self.curvature).eigenvectors[:, 0]
        return float((np.degrees(np.arctan2(-west, north)) + 90) % 180 - 90)

    def shown(self, pixel_rad: float) -> str:
        widths = (
            shown_angle(x * pixel_rad, self.major * pixel_rad) for x in (self.major, self.minor)
        )
        return f"{' × '.join(widths)} at {self.angle_deg:.0f}°"

    def blur(self, images: np.ndarray) -> np.ndarray:
        """From Jy/pixel to Jy/beam, for (..., y, x)."""
        size = images.shape[-1]
        offsets = np.indices((2 * size,) * 2) - size
        kernel = np.exp(-np.einsum("iyx,ij,jyx->yx", offsets, self.curvature, offsets))
        return convolve(torch.tensor(images), spectra_of(torch.from_numpy(kernel))).numpy()


def fit_beam(dirty_beam: np.ndarray) -> Beam:
    """Fit the main lobe of a beam that peaks at its middle pixel."""
    middle = len(dirty_beam) // 2
    beam = dirty_beam / dirty_beam[middle, middle]
    lobes, _ = ndimage.label(beam > _MAIN_LOBE)
    inside = lobes == lobes[middle, middle]
    inside[middle - 1 : middle + 2, middle - 1 : middle + 2] = True
    y, x = np.argwhere(inside).T - middle
    height = beam[inside].clip(0.01)
    terms = np.stack([y * y, 2 * x * y, x * x], 1)
    yy, xy, xx = np.linalg.lstsq(terms * height[:, None], -np.log(height) * height)[0]
    values, vectors = np.linalg.eigh([[yy, xy], [xy, xx]])
    # One baseline, or a line of them, resolves nothing across it.
    return Beam(vectors * values.clip(middle**-2.0) @ vectors.T)


def effective_resolution(samples: np.ndarray) -> float:
    """In pixels: half the wavelength at which the samples stop agreeing more than they differ."""
    size, some = samples.shape[-1], samples[:32]
    modes = fft.rfft2(some)
    variance = modes.var(0, ddof=1)
    shared = np.abs(modes.mean(0)) ** 2 - variance / len(some)
    cycles = np.hypot(fft.fftfreq(size)[:, None], fft.rfftfreq(size)) * size
    rings = np.rint(cycles).astype(int).ravel()
    excess = np.bincount(rings, (shared - variance).ravel())[: size // 2]
    # Counted, not sought, since a ring's visibilities pass through zero again and again.
    return size / (2 * max(1, int((excess > 0).sum())))
