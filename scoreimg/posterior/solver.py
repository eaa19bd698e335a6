"""Solve (I + sH)x = r in a few steps, at any s.

H's eigenvalues span ten decades, and no preconditioner tames that: unconverged solves put the
total flux many σ off. But a diffusion at noise σ has no use for precision far beyond 1/σ². So
the likelihood is capped there, as if the best-measured data were noisier:

- The first band holds the edge of the central hole in the coverage, which decides the total
  flux. It lies within a few prolate functions, so it is diagonalised, and capped mode by mode.
- Each further band is scaled as a whole, which is robust weighting by baseline length.

The cap lifts as σ falls, and the last levels see the exact likelihood. A nuisance is
marginalised from the capped data, under its own prior, which is never capped.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.linalg import solve_triangular
from torch.utils.weak import WeakIdKeyDictionary

from scoreimg.cg import conjugate_gradients
from scoreimg.posterior.blur import Blur, blurred
from scoreimg.posterior.nuisance import Coupling
from scoreimg.posterior.prolates import LowModes, analysed, projected, prolates
from scoreimg.posterior.quadratic import Quadratic

_SPAN = 1e6  # of the first band's eigenvalues that capping may level; the rest is rounding
_JITTER = 1e-5  # In deep data, what capping leaves of G is less than the transforms' errors.


class Mimicked(NamedTuple):
    """What a nuisance takes from H: UᵀU, in units that make G the identity."""

    low: Tensor
    """U of the first band, on the low modes."""
    high: list[Coupling]

    def subtract(self, values: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """Take Uᵀ·values from an image that is given as its low modes and the rest."""
        for each in self.high:
            high = high - each.transposed(values)
        return low - values @ self.low, high


class Solvable(ABC):
    """A capped likelihood's b and H, ready to solve with one s."""

    s: float
    b: Tensor
    circulant_inverse: Tensor
    """(I + sH)⁻¹ for the nearest circulant, as an rfft2."""

    @abstractmethod
    def hessian(self, x: Tensor) -> Tensor: ...

    @abstractmethod
    def guess(self, r: Tensor) -> Tensor:
        """A quick (I + sH)⁻¹·r."""

    def solve(self, rhs: Tensor, steps: int, rtol: float = 0, root: Tensor | None = None) -> Tensor:
        """(I + sRHR)⁻¹·R·rhs for a batch of images. R has the pixels of `root` on its diagonal."""

        def within(x: Tensor) -> Tensor:
            return x if root is None else root * x

        def apply(x: Tensor) -> Tensor:
            return torch.add(x, within(self.hessian(within(x))), alpha=self.s)

        return conjugate_gradients(apply, within(rhs), self.guess, steps=steps, rtol=rtol)


class Likelihood(Protocol):
    """What a denoiser needs of the data."""

    size: int
    count: int
    """Of real data."""
    largest: float
    """About the largest eigenvalue of H."""

    def at(self, s: float, cap: float) -> Solvable:
        """The system in which the eigenvalues of sH bend over towards `cap`."""


@dataclass(frozen=True)
class System(Solvable):
    s: float
    b: Tensor
    modes: LowModes
    eigenvalues: Tensor
    """Of the first band."""
    blurs: list[Blur]
    """Of the other bands."""
    low_factor: Tensor
    """The Cholesky factor of I + sH on the low modes."""
    circulant_inverse: Tensor
    mimicked: Mimicked | None = None

    def hessian(self, x: Tensor) -> Tensor:
        coefficients, high = self.modes.coefficients(x), blurred(x, self.blurs)
        low = self.eigenvalues * coefficients
        if nuisance := self.mimicked:
            pull = sum((each.times(x) for each in nuisance.high), coefficients @ nuisance.low.T)
            low, high = nuisance.subtract(pull, low, high)
        return self.modes.image(low).add_(high)

    def guess(self, r: Tensor) -> Tensor:
        """Exact on the low modes, and circulant on the rest."""
        low = self.on_low_modes(self.modes.coefficients(r))
        rest = torch.fft.rfft2(self.modes.removed(r)).mul_(self.circulant_inverse)
        return self.modes.removed(torch.fft.irfft2(rest)).add_(self.modes.image(low))

    def on_low_modes(self, coefficients: Tensor) -> Tensor:
        """(I + sH)⁻¹ there."""
        half = solve_triangular(self.low_factor.T, coefficients, upper=True, left=False)
        return solve_triangular(self.low_factor, half, upper=False, left=False)


class Systems:
    """Gives a likelihood's System at any s and cap, for pixels that count in units of `flux`."""

    def __init__(
        self,
        quadratic: Quadratic,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        flux: float = 1.0,
    ) -> None:
        self.size, self.count = quadratic.size, quadratic.count
        modes, eigenvalues, on_modes, circulants = _decomposed(quadratic)
        # Taken before the cast, since b is tiny on the modes that are barely measured.
        low_b = flux * modes.coefficients(quadratic.images[0])

        def placed(tensor: Tensor, power: int = 0) -> Tensor:
            return (tensor * flux**power).to(device, dtype)

        self.modes = LowModes(placed(modes.prolates), placed(modes.vectors))
        self.eigenvalues, self.low_b = placed(eigenvalues, 2), placed(low_b)
        self.images = placed(quadratic.images[1:], 1)
        self.blurs = [
            Blur(placed(spectra[1:], 2), None if gain is None else placed(gain), pixels)
            for spectra, gain, pixels in quadratic.blurs
        ]
        self.on_modes, self.circulants = placed(on_modes, 2), placed(circulants, 2)
        self.largest = flux**2 * max(float(eigenvalues[-1]), float(circulants.max()))
        self.noise = quadratic.total_weight**-0.5 / flux
        """Of a point source's flux."""
        self.nuisance = quadratic.nuisance and quadratic.nuisance.in_units_of(flux).to(device)
        if nuisance := self.nuisance:
            self.exact_low_b, vectors = low_b.to(device), modes.vectors.to(device)
            first = (x.mix @ x.rows @ vectors for x in nuisance.couplings if not x.band)
            self.low_u = sum(first, vectors.new_zeros(len(nuisance), len(vectors)))
            self.couplings = [x.to(device, dtype) for x in nuisance.couplings if x.band]

    def at(self, s: float, cap: float) -> System:
        first = 1 / (1 + self.eigenvalues[-1] * (s / cap / _SPAN))
        by_mode = first / (1 + self.eigenvalues * (first * s / cap))
        by_band = 1 / (1 + self.circulants.amax((1, 2)) * (s / cap))
        eigenvalues = by_mode * self.eigenvalues
        low = torch.tensordot(s * by_band[1:], self.on_modes, 1)
        low.diagonal().add_(1 + s * eigenvalues)
        system = System(
            s,
            self.modes.image(by_mode * self.low_b) + torch.tensordot(by_band[1:], self.images, 1),
            self.modes,
            eigenvalues,
            [x._replace(spectra=torch.tensordot(by_band[1:], x.spectra, 1)) for x in self.blurs],
            torch.linalg.cholesky_ex(low).L,
            1 / (1 + s * torch.tensordot(by_band, self.circulants, 1)),
        )
        if not self.nuisance:
            return system
        return self._marginalised(system, torch.cat([first[None], by_band[1:]]).double(), s / cap)

    def _marginalised(self, system: System, bands: Tensor, added: float) -> System:
        """`bands` scale each as a whole. Capping a low mode is then adding the variance `added` to
        the image along it.
        """
        nuisance, dtype = self.nuisance, system.b.dtype
        assert nuisance
        low = bands[0] / (1 + self.eigenvalues.double() * (bands[0] * added)) * self.low_u
        precision = nuisance.prior + torch.tensordot(bands, nuisance.precisions, 1)
        precision -= bands[0] * added * low @ self.low_u.T
        precision.diagonal().add_(_JITTER * bands.max())
        pull = nuisance.prior_pull + bands @ nuisance.pulls
        pull -= bands[0] * added * low @ self.exact_low_b
        factor = torch.linalg.cholesky_ex(precision).L

        def white(columns: Tensor) -> Tensor:
            return solve_triangular(factor, columns, upper=False).to(dtype)

        high = [x._replace(mix=white(x.mix.double() * bands[x.band])) for x in self.couplings]
        mimicked = Mimicked(white(low), high)
        low, b = mimicked.subtract(white(pull[:, None])[:, 0], 0 * self.eigenvalues, system.b)
        return replace(system, b=b + self.modes.image(low), mimicked=mimicked)


_DECOMPOSED: WeakIdKeyDictionary = WeakIdKeyDictionary()


def _decomposed(quadratic: Quadratic) -> tuple[LowModes, Tensor, Tensor, Tensor]:
    """The low modes, the first band's eigenvalues, the other bands on them, and the circulants.

    They are kept for as long as the beams are, since each is used in several units.
    """
    if (beams := quadratic.beams) not in _DECOMPOSED:
        basis = prolates(beams.shape[-1] // 2, quadratic.low_cycles)
        bands = torch.stack([projected(beam, basis) for beam in beams])
        if quadratic.first is not None:
            bands[0] = quadratic.first
        if quadratic.total is not None:
            bands[0] += torch.outer(*[analysed(quadratic.total, basis)] * 2)
        eigenvalues, vectors = torch.linalg.eigh(bands[0])
        on_modes, circulants = vectors.T @ bands[1:] @ vectors, _nearest_circulants(beams)
        _DECOMPOSED[beams] = (
            LowModes(basis, vectors),
            eigenvalues.clamp(min=0),
            on_modes,
            circulants,
        )
    return _DECOMPOSED[beams]


def _nearest_circulants(beams: Tensor) -> Tensor:
    """The eigenvalues of T. Chan's circulant: each beam, tapered by a triangle and folded."""
    n = beams.shape[-1] // 2
    taper = 1 - (torch.arange(2 * n) - n).abs().double() / n
    folded = (beams * torch.outer(taper, taper)).view(-1, 2, n, 2, n).sum((1, 3))
    return torch.fft.rfft2(folded).real.clamp(min=0)
