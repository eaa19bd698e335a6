"""Conjugate gradients for a batch of symmetric positive definite systems."""

from collections.abc import Callable

import torch
from torch import Tensor

Operator = Callable[[Tensor], Tensor]

_GPU_PATIENCE = 8  # steps between looks at the residual, each of which stalls a GPU


def dot(a: Tensor, b: Tensor) -> Tensor:
    """The inner product of each pair in the batch, shaped to broadcast against them."""
    return torch.linalg.vecdot(a.flatten(1), b.flatten(1)).view(-1, *[1] * (a.ndim - 1))


def conjugate_gradients(
    apply: Operator,
    rhs: Tensor,
    precondition: Operator = torch.clone,
    *,
    steps: int,
    rtol: float = 0.0,
    atol: float = 0.0,
) -> Tensor:
    """Solve apply(x) = rhs from x = 0, along the first axis's batch.

    Each system stops by its own residual, in the preconditioner's norm, so its solution does not
    depend on the rest of the batch.
    """
    x, residual = torch.zeros_like(rhs), rhs.clone()
    direction = precondition(residual)
    energy = dot(residual, direction)
    goal = (rtol**2 * energy).clamp(min=atol**2)
    active = energy > goal
    patience = 1 if rhs.is_cpu else _GPU_PATIENCE
    for step in range(steps):
        if step % patience == patience - 1 and not active.any():
            return x
        image = apply(direction)
        curvature = dot(direction, image)
        active &= curvature > 0
        length = torch.where(active, energy / curvature, 0)
        x.addcmul_(length, direction)
        residual.addcmul_(length, image, value=-1)
        if step + 1 < steps:
            descent = precondition(residual)
            before, energy = energy, dot(residual, descent)
            active &= energy > goal
            direction = descent.addcmul_(torch.where(active, energy / before, 0), direction)
    return x
