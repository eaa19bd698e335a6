"""The sampler of Dia et al. (2023), kept as the baseline. Its error bars are biased.

The likelihood of a noisy image is taken as N(μy | SFx_t, μ²Σ + std²·Γ), with F the unitary FFT
of the image padded with the diffusion's noise.
"""

import math

import torch
from torch import Tensor

from scoreimg.posterior.paper.gridding import Gridded
from scoreimg.priors.diffusion import Noise, Tick
from scoreimg.priors.prior import Prior, score

PADDING = 2
"""The gridded visibilities belong to a field this many times as wide as the image."""


class PaperSampler:
    """Samples images in units of `flux_jy` a pixel."""

    def __init__(
        self,
        gridded: Gridded,
        flux_jy: float,
        prior: Prior,
        device: torch.device,
        steps: int | None = None,
    ) -> None:
        self.prior, self.steps = prior, steps or 4000
        n = len(gridded.vis)
        half, unit = slice(n // 2 + 1), n * flux_jy
        data = torch.view_as_real(torch.from_numpy(gridded.vis[:, half] / unit))
        self.data = data.to(device, torch.float32)
        self.variance = torch.from_numpy(gridded.variance[:, half] / unit**2).to(self.data)
        self.gamma = torch.full_like(self.data, 0.5)
        self.gamma[0, 0] = 1

    def __call__(self, noise: Noise, tick: Tick = lambda: None) -> Tensor:
        """Euler–Maruyama on the reverse SDE."""
        sde = self.prior.sde
        times = torch.linspace(sde.t_max, sde.t_min, self.steps + 1, dtype=torch.float64)
        dt = (sde.t_max - sde.t_min) / self.steps
        x = float(sde.mu(times[0]) * sde.sigma(times[0])) * noise()
        for t in times[:-1]:
            drift, diffusion = map(float, sde.coefficients(t))
            posterior = score(self.prior, x, t) + self.likelihood_score(x, t, noise(PADDING))
            x = x + dt * (diffusion * posterior - drift * x) + math.sqrt(diffusion * dt) * noise()
            tick()
        return x

    def likelihood_score(self, x: Tensor, t: Tensor, white: Tensor) -> Tensor:
        """`white` is unit noise of the padded size."""
        mu = float(self.prior.sde.mu(t))
        std = mu * float(self.prior.sde.sigma(t))
        edge = (white.shape[-1] - x.shape[-1]) // 2
        padded = std * white
        padded[:, edge:-edge, edge:-edge] = x
        modes = torch.fft.rfft2(torch.fft.ifftshift(padded, (1, 2)), norm="ortho")
        misfit = mu * self.data - torch.view_as_real(modes)
        # Γ again: a cell and its conjugate are one datum, and the inverse FFT sums both.
        pull = self.gamma * misfit / (mu**2 * self.variance + std**2 * self.gamma)
        gradient = torch.fft.irfft2(torch.view_as_complex(pull.contiguous()), norm="ortho")
        return torch.fft.fftshift(gradient, (1, 2))[:, edge:-edge, edge:-edge]
