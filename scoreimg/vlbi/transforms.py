"""From planes of the sky to the visibilities that sample them (equation 1, with a plus sign)."""

import math
from abc import ABC, abstractmethod

import finufft
import numpy as np
import torch
from torch import Tensor

from scoreimg.sky import Sky
from scoreimg.vlbi.linear import Linearised
from scoreimg.vlbi.scans import split_by

_TOLERANCE = 1e-5


class Transform(ABC):
    """Maps planes (batch, plane, y, x) to visibilities (batch, row)."""

    def __init__(self, sky: Sky, u: np.ndarray, v: np.ndarray, plane: np.ndarray, like: Tensor):
        """`plane` is the plane that each row sees. Every plane must be seen."""
        groups = split_by(plane)
        self._counts = [len(rows) for rows in groups]
        self._order = torch.as_tensor(np.concatenate(groups), device=like.device)
        self._unsort = self._order.argsort()
        steps = np.array(sky.phase_steps(u, v))
        self._prepare(sky.size, [steps[:, rows] for rows in groups], like)

    def __call__(self, planes: Tensor) -> Linearised:
        def push(planes: Tensor) -> Tensor:
            return torch.cat(self._forward(planes), 1)[:, self._unsort]

        def pull(vis: Tensor) -> Tensor:
            return self._adjoint(vis[:, self._order].split(self._counts, 1))

        return Linearised(push(planes), push, pull)

    @abstractmethod
    def _prepare(self, size: int, steps: list[np.ndarray], like: Tensor) -> None:
        """`steps` holds, for each plane, the phase steps (2, rows) along y and x."""

    @abstractmethod
    def _forward(self, planes: Tensor) -> list[Tensor]: ...

    @abstractmethod
    def _adjoint(self, parts: tuple[Tensor, ...]) -> Tensor: ...


class DirectTransform(Transform):
    """The exact sum, as small matrix products.

    The waves that an array samples span few dimensions along each axis, however fine the pixels.
    Planes are projected onto that span, and the sum over it separates into rows and columns.
    """

    def _prepare(self, size: int, steps: list[np.ndarray], like: Tensor) -> None:
        pixels = np.arange(size) - size // 2
        fastest = min(max(np.abs(each).max() for each in steps), math.pi)
        phase = np.outer(pixels, np.linspace(0, fastest, 2 * size))
        span, weight, _ = np.linalg.svd(np.hstack([np.cos(phase), np.sin(phase)]), False)
        span = span[:, weight > 10 * torch.finfo(like.dtype).eps * weight[0]]
        self._span = like.new_tensor(span)
        self._waves = []
        for each in steps:
            waves = span.T @ np.exp(1j * pixels[:, None] * each[:, None])
            along_y, along_x = like.new_tensor(np.stack([waves.real, waves.imag], -1))
            self._waves.append((torch.view_as_complex(along_y), along_x.flatten(1)))

    def _forward(self, planes: Tensor) -> list[Tensor]:
        small = (self._span.T @ (planes @ self._span)).transpose(0, 1).contiguous()
        return [
            torch.view_as_complex((plane @ along_x).unflatten(2, (-1, 2))).mul_(along_y).sum(1)
            for plane, (along_y, along_x) in zip(small, self._waves, strict=True)
        ]

    def _adjoint(self, parts: tuple[Tensor, ...]) -> Tensor:
        small = [
            torch.view_as_real(vis[:, None] * along_y.conj()).flatten(2) @ along_x.T
            for vis, (along_y, along_x) in zip(parts, self._waves, strict=True)
        ]
        return self._span @ torch.stack(small, 1) @ self._span.T


class GriddedTransform(Transform):
    """By FINUFFT, on the processor. Its cost per visibility ignores the grid's size."""

    def _prepare(self, size: int, steps: list[np.ndarray], like: Tensor) -> None:
        self._shape, self._like = (size, size), like
        self._steps = [np.ascontiguousarray(each) for each in steps]

    def _forward(self, planes: Tensor) -> list[Tensor]:
        parts = (
            finufft.nufft2d2(y, x, _complex(plane), isign=1, eps=_TOLERANCE, nthreads=1)
            for plane, (y, x) in zip(planes.unbind(1), self._steps, strict=True)
        )
        return [torch.from_numpy(x).to(planes.device, planes.dtype.to_complex()) for x in parts]

    def _adjoint(self, parts: tuple[Tensor, ...]) -> Tensor:
        planes = [
            finufft.nufft2d1(y, x, _complex(vis), self._shape, isign=-1, eps=_TOLERANCE, nthreads=1)
            for vis, (y, x) in zip(parts, self._steps, strict=True)
        ]
        return self._like.new_tensor(np.stack(planes, 1).real)


def _complex(values: Tensor) -> np.ndarray:
    return np.ascontiguousarray(values.numpy(force=True), complex)
