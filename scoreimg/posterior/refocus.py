"""Repair samples of a source far smaller than the beam.

The diffusion fixes a source's width at a noise level where the tilt still lets the data be
missed by some per cent. A bright point then stays about a fifth of the beam wide, and gains flux
to make up for it.
"""

import torch
from torch import Tensor

from scoreimg.posterior.solver import System

_SIGNIFICANT_CHI2 = 30.0  # over six terms, chance exceeds it once in 25,000 samples


def refocused(samples: Tensor, system: System, white: Tensor) -> Tensor:
    """Draw each sample's scale, shift and second moments anew, given the data, if they misfit.

    `white` is unit noise of the samples' shape.
    """
    return torch.stack([_refocused(*pair, system) for pair in zip(samples, white, strict=True)])


def _refocused(sample: Tensor, white: Tensor, system: System) -> Tensor:
    dy, dx = torch.gradient(sample)
    terms = torch.stack([sample, dy, dx, *torch.gradient(dy), torch.gradient(dx)[1]])
    # Each term may be about as large as the sample itself.
    terms *= (sample.norm() / terms.norm(dim=(1, 2)).clamp(min=1e-30))[:, None, None]
    blurred, flat = system.hessian(terms).flatten(1).double(), terms.flatten(1).double()
    precision = flat @ blurred.T + torch.eye(len(terms)).to(flat)
    values, vectors = torch.linalg.eigh(precision.nan_to_num())
    root = vectors * values.clamp(min=1).rsqrt() @ vectors.T
    pull = root @ flat @ (system.b.flatten() - blurred[0])
    weights = root @ (pull + white.flatten()[: len(terms)])
    mended = sample + torch.tensordot(weights.to(terms), terms, 1)
    return torch.where(pull @ pull > _SIGNIFICANT_CHI2, mended, sample)
