"""A function's value at a batch of points, with its Jacobians there."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Linearised(NamedTuple):
    """The first axis is the batch. Made at one point, it pushes and pulls any number of vectors."""

    value: Tensor
    push: Callable[[Tensor], Tensor]
    """v ↦ Jv"""
    pull: Callable[[Tensor], Tensor]
    """w ↦ Jᵀw"""

    def then(self, function: Callable[[Tensor], Linearised]) -> Linearised:
        """The chain rule."""
        outer, push, pull = function(self.value), self.push, self.pull
        return Linearised(outer.value, lambda v: outer.push(push(v)), lambda w: pull(outer.pull(w)))


def scaled(value: Tensor, factor: float) -> Linearised:
    return Linearised(factor * value, lambda v: factor * v, lambda w: factor * w)


def beside(first: Linearised, second: Linearised) -> Linearised:
    """Two maps of one input, with their results (batch, …) joined."""
    count = first.value.shape[1]
    return Linearised(
        torch.cat([first.value, second.value], 1),
        lambda change: torch.cat([first.push(change), second.push(change)], 1),
        lambda w: first.pull(w[:, :count]) + second.pull(w[:, count:]),
    )
