"""Solve (I + sH)x = r in a few steps, at any s.

H's eigenvalues span ten decades, and no preconditioner tames that: unconverged solves put the
total flux many σ off. But a diffusion at noise σ has no use for precision far beyond 1/σ². So
the likelihood is capped there, as if the best-measured data were noisier:

- The first band holds the edge of the central hole in the coverage, which decides the total
  flux. It lies within a few prolate functions, so it is diagonalised, and capped mode by mode.
- Each further band is scaled as a whole, which is robust weighting by baseline length.

The cap lifts as σ falls, and the last levels see the exact likelihood.
"""

from dataclasses import dataclass

import torch
from scipy.signal.windows import dpss
from torch import Tensor
from torch.linalg import solve_triangular

from scoreimg.cg import Solution, conjugate_gradients
from scoreimg.posterior.likelihood import FIRST_BAND_CYCLES, Likelihood, convolve

_PROLATES = 2 * FIRST_BAND_CYCLES + 10  # they hold all but 1e-9 of the first band's power


@dataclass(frozen=True)
class LowModes:
    """The eigenvectors of the first band's H, as combinations of separable prolate functions."""

    prolates: Tensor
    vectors: Tensor

    def coefficients(self, x: Tensor) -> Tensor:
        return (self.prolates @ x @ self.prolates.T).flatten(-2) @ self.vectors

    def image(self, coefficients: Tensor) -> Tensor:
        separable = (coefficients @ self.vectors.T).unflatten(-1, (len(self.prolates), -1))
        return self.prolates.T @ separable @ self.prolates

    def removed(self, x: Tensor) -> Tensor:
        return x - self.prolates.T @ (self.prolates @ x @ self.prolates.T) @ self.prolates


@dataclass(frozen=True)
class System:
    """A capped likelihood's b and H, ready to solve with one s."""

    s: float
    b: Tensor
    modes: LowModes
    eigenvalues: Tensor
    """Of the first band."""
    spectrum: Tensor
    """Of the other bands."""
    low_factor: Tensor
    """The Cholesky factor of I + sH on the low modes."""
    circulant_inverse: Tensor

    def hessian(self, x: Tensor) -> Tensor:
        low = self.modes.image(self.eigenvalues * self.modes.coefficients(x))
        return low.add_(convolve(x, self.spectrum))

    def solve(self, rhs: Tensor, steps: int, rtol: float = 0, atol: float = 0) -> Solution:
        """(I + sH)⁻¹·rhs for a batch of images."""

        def apply(x: Tensor) -> Tensor:
            return torch.add(x, self.hessian(x), alpha=self.s)

        return conjugate_gradients(apply, rhs, self._guess, steps=steps, rtol=rtol, atol=atol)

    def _guess(self, r: Tensor) -> Tensor:
        """Exact on the low modes, and circulant on the rest."""
        low = self.modes.coefficients(r)
        low = solve_triangular(self.low_factor.T, low, upper=True, left=False)
        low = solve_triangular(self.low_factor, low, upper=False, left=False)
        rest = torch.fft.rfft2(self.modes.removed(r)).mul_(self.circulant_inverse)
        return self.modes.removed(torch.fft.irfft2(rest)).add_(self.modes.image(low))


class Systems:
    """Prepares a likelihood once, and gives its System at any s and cap."""

    def __init__(
        self, likelihood: Likelihood, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        n = self.size = likelihood.size
        if n <= _PROLATES:
            prolates = torch.eye(n, dtype=torch.float64)
        else:
            prolates = torch.from_numpy(dpss(n, FIRST_BAND_CYCLES, _PROLATES).copy())
        projected = torch.stack([_projected(beam, prolates) for beam in likelihood.beams])
        eigenvalues, vectors = torch.linalg.eigh(projected[0])
        # Taken before the cast, since b is tiny on the modes that are barely measured.
        low_b = LowModes(prolates, vectors).coefficients(likelihood.images[0])

        def placed(tensor: Tensor) -> Tensor:
            return tensor.to(device, dtype)

        self.modes = LowModes(placed(prolates), placed(vectors))
        self.eigenvalues, self.low_b = placed(eigenvalues.clamp(min=0)), placed(low_b)
        self.images, self.spectra = placed(likelihood.images[1:]), placed(likelihood.spectra[1:])
        self.on_modes = self.modes.vectors.T @ placed(projected[1:]) @ self.modes.vectors
        circulants = _nearest_circulants(likelihood.beams)
        self.circulants = placed(circulants)
        self.largest = max(float(eigenvalues[-1]), float(circulants.max()))
        """About the largest eigenvalue of H."""

    def at(self, s: float, cap: float) -> System:
        """The system in which the eigenvalues of sH bend over towards `cap`."""
        by_mode = 1 / (1 + self.eigenvalues * (s / cap))
        by_band = 1 / (1 + self.circulants.amax((1, 2)) * (s / cap))
        eigenvalues = by_mode * self.eigenvalues
        low = torch.tensordot(s * by_band[1:], self.on_modes, 1)
        low.diagonal().add_(1 + s * eigenvalues)
        return System(
            s,
            self.modes.image(by_mode * self.low_b) + torch.tensordot(by_band[1:], self.images, 1),
            self.modes,
            eigenvalues,
            torch.tensordot(by_band[1:], self.spectra, 1),
            torch.linalg.cholesky_ex(low).L,
            1 / (1 + s * torch.tensordot(by_band, self.circulants, 1)),
        )


def _projected(beam: Tensor, basis: Tensor) -> Tensor:
    """H on the products of two rows of `basis`, from the rows' cross-correlations."""
    count, n = basis.shape
    spectra = torch.fft.rfft(basis, 2 * n)
    overlap = torch.fft.fftshift(torch.fft.irfft(spectra[:, None] * spectra.conj()), -1)
    overlap = overlap.flatten(0, 1)
    return (overlap @ beam @ overlap.T).view([count] * 4).transpose(1, 2).reshape(count**2, -1)


def _nearest_circulants(beams: Tensor) -> Tensor:
    """The eigenvalues of T. Chan's circulant: each beam, tapered by a triangle and folded."""
    n = beams.shape[-1] // 2
    taper = 1 - (torch.arange(2 * n) - n).abs().double() / n
    folded = (beams * torch.outer(taper, taper)).view(-1, 2, n, 2, n).sum((1, 3))
    return torch.fft.rfft2(folded).real.clamp(min=0)
