"""The correlated field over space, time and frequency (equations 12 to 26).

The field is a sum of real Fourier modes, ordered by wavenumber. A coarser field is then the same
field with fewer modes, and any set of frames can be drawn without drawing the others.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from scoreimg.vlbi.linear import Linearised
from scoreimg.vlbi.spectrum import PARAMETERS, Moments, Spectrum, SpectrumPrior, log_moments

HYPERPARAMETERS = 1 + 2 * PARAMETERS
"""The first latent numbers: the zero mode α, the spectrum in space, the spectrum in time."""


@dataclass(frozen=True)
class FieldPrior:
    """The prior, on the full grid."""

    size: int
    frames: int
    """The time axis is periodic, and twice this long, so that its ends do not touch."""
    bands: int
    space: SpectrumPrior
    time: SpectrumPrior
    zero_mode: Moments
    band_deviation: float

    @property
    def time_modes(self) -> int:
        """The modes that hold 99.9% of the variability, for a slope two deviations too shallow."""
        if self.frames == 1:
            return 1
        mean, std = self.time.slope
        power = np.cumsum(np.arange(1.0, self.frames + 1) ** (2 * (mean + 2 * std)))
        return min(3 + 2 * int(np.searchsorted(power, 0.999 * power[-1])), 2 * self.frames)


def wavenumbers(modes: int) -> np.ndarray:
    """0, 1, 1, 2, 2, …"""
    return (np.arange(modes) + 1) // 2


def fourier_basis(points: np.ndarray, period: int, modes: int) -> np.ndarray:
    """(points, modes): 1, cos, sin, cos, sin, …, each of unit mean square over the period."""
    k = wavenumbers(modes)
    phase = 2 * math.pi * np.outer(points, k) / period
    waves = np.where(np.arange(modes) % 2 | (k == 0), np.cos(phase), np.sin(phase))
    return waves * np.where((k == 0) | (2 * k == period), 1, math.sqrt(2))


@dataclass(frozen=True, eq=False)
class Field:
    """Maps latent vectors (batch, dimension) to log brightness (batch, plane, y, x)."""

    prior: FieldPrior
    frame: np.ndarray
    """The frame of each plane."""
    band: np.ndarray
    """The band of each plane."""
    shape: tuple[int, int, int]
    """The modes kept in time, in frequency and along each side; the last is also the pixels."""
    like: Tensor
    """Gives the device and the precision."""
    learns: bool = True
    """If not, the spectra stay at their prior medians."""
    pixels: int | None = None
    """On a side, where they are more than the modes."""

    @property
    def dimension(self) -> int:
        return HYPERPARAMETERS + math.prod(self.shape) * self.shape[2]

    def at(self, frame: np.ndarray, band: np.ndarray) -> Self:
        return replace(self, frame=frame, band=band)

    def __call__(self, latent: Tensor) -> Linearised:
        hyper, excitation = self.split(latent)
        (log_space, d_space), (log_time, d_time) = self.log_amplitudes(hyper * self.learns)
        space_index, time_index = self._indices
        space = log_space.exp()[:, None, space_index]
        time = (log_time.exp()[:, time_index] * self._band_amplitude)[..., None]
        modes = (excitation * space).mul_(time)

        def push(change: Tensor) -> Tensor:
            d_hyper, d_excitation = self.split(change)
            d_modes = (d_excitation * space).mul_(time)
            if self.learns:
                d_modes.addcmul_(modes, (d_hyper[:, None] @ d_space)[..., space_index])
                d_modes.addcmul_(modes, (d_hyper[:, None] @ d_time)[..., time_index].mT)
            return self._synthesise(d_modes)

        def pull(planes: Tensor) -> Tensor:
            d_modes = self._mix.T @ (self._waves.T @ planes @ self._waves).flatten(2)
            result = planes.new_zeros(len(planes), self.dimension)
            d_hyper, d_excitation = self.split(result)
            torch.mul(d_modes, space, out=d_excitation).mul_(time)
            if self.learns:
                d_modes *= modes
                for total, index, jacobian in (
                    (d_modes.sum(1), space_index, d_space),
                    (d_modes.sum(2), time_index, d_time),
                ):
                    binned = total.new_zeros(len(total), jacobian.shape[2])
                    d_hyper += (binned.index_add_(1, index, total)[:, None] @ jacobian.mT)[:, 0]
            return result

        return Linearised(self._synthesise(modes), push, pull)

    def split(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """Views of the hyperparameters, and of the excitations (batch, time × band, y × x)."""
        excitation = latent[:, HYPERPARAMETERS:].unflatten(1, (-1, self.shape[2] ** 2))
        return latent[:, :HYPERPARAMETERS], excitation

    def log_amplitudes(self, hyper: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For space, then time: log amplitudes from k = 0 up, and their derivatives.

        Both spectra have the zero mode α, and their product is divided by α (equation 24).
        """
        mean, std = log_moments(self.prior.zero_mode)
        log_alpha, results = mean + std * hyper[:, :1], []
        for axis, spectrum in enumerate(self.spectra):
            start = 1 + axis * PARAMETERS
            log, jacobian = spectrum(hyper[:, start : start + PARAMETERS])
            log = torch.cat([log_alpha, log], 1)
            jacobian = pad(jacobian, (1, 0, start, HYPERPARAMETERS - start - PARAMETERS))
            jacobian[:, 0, 0] = std
            results.append((log, jacobian))
        log, jacobian = results[1]
        return [results[0], (log - log_alpha, jacobian - jacobian[..., :1])]

    def refine(self, latent: Tensor, coarse: Field) -> Tensor:
        """The latent vector here that gives the field that `latent` does in `coarse`, as nearly as
        these modes can.
        """
        hyper, excitation = coarse.split(latent[None])
        time, band, side = (new - old for new, old in zip(self.shape, coarse.shape, strict=True))
        excitation = excitation.view(*coarse.shape, -1)
        grown = pad(excitation, (0, side, 0, side, 0, band, 0, time))
        return torch.cat([hyper[0], grown.flatten()])

    def still(self, log_image: Tensor) -> Tensor:
        """The latent vector of an unchanging image (up to a constant), with the median spectra."""
        latent = self.like.new_zeros(1, self.dimension)
        hyper, excitation = self.split(latent)
        (log_space, _), _ = self.log_amplitudes(hyper)
        modes = self._waves.T @ (log_image - log_image.mean()) @ self._waves / log_image.numel()
        excitation[0, 0] = modes.flatten() / log_space[0, self._indices[0]].exp()
        return latent[0]

    def rolled(self, latent: Tensor, shift: list[int]) -> Tensor:
        """The latent vector of the same field, moved by whole pixels along y and x."""
        hyper, excitation = self.split(latent[None])
        waves = self._waves
        along_y, along_x = (waves.T @ waves.roll(each, 0) / len(waves) for each in shift)
        moved = along_y @ excitation.view(-1, *waves.shape) @ along_x.T
        return torch.cat([hyper[0], moved.flatten()])

    def _synthesise(self, modes: Tensor) -> Tensor:
        planes = (self._mix @ modes).unflatten(2, (self.shape[2], -1))
        return self._waves @ planes @ self._waves.T

    @cached_property
    def spectra(self) -> tuple[Spectrum, Spectrum]:
        prior = self.prior
        return (
            Spectrum(prior.space, _radii(prior.size), self.like),
            Spectrum(prior.time, wavenumbers(2 * prior.frames), self.like),
        )

    @cached_property
    def _indices(self) -> tuple[Tensor, Tensor]:
        """Where each mode finds its amplitude, in space and in time."""
        times, bands, side = self.shape
        space = np.searchsorted([0, *self.spectra[0].wavenumbers], _radii(side))
        time = np.repeat(wavenumbers(times), bands)
        device = self.like.device
        return torch.as_tensor(space, device=device), torch.as_tensor(time, device=device)

    @cached_property
    def _band_amplitude(self) -> Tensor:
        times, bands, _ = self.shape
        deviation = self.prior.band_deviation / math.sqrt(max(self.prior.bands - 1, 1))
        return self.like.new_tensor(np.tile([1.0] + [deviation] * (bands - 1), times))

    @cached_property
    def _waves(self) -> Tensor:
        side = self.pixels or self.shape[2]
        waves = fourier_basis(np.arange(side) - side // 2, side, self.shape[2])
        return self.like.new_tensor(waves)

    @cached_property
    def _mix(self) -> Tensor:
        """(plane, time × band)"""
        time = fourier_basis(self.frame, 2 * self.prior.frames, self.shape[0])
        band = fourier_basis(self.band, self.prior.bands, self.shape[1])
        return self.like.new_tensor((time[:, :, None] * band[:, None]).reshape(len(time), -1))


def _radii(side: int) -> np.ndarray:
    squares = wavenumbers(side) ** 2
    return np.sqrt(np.add.outer(squares, squares)).ravel()
