"""From planes of the sky to the visibilities that sample them (equation 1, with a plus sign)."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from scoreimg.sky import Sky
from scoreimg.vlbi.linear import Linearised
from scoreimg.vlbi.scans import split_by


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
    """Kaiser–Bessel interpolation of an FFT, whose cost per visibility ignores the grid's size."""

    def _prepare(self, size: int, steps: list[np.ndarray], like: Tensor) -> None:
        import torchkbnufft

        settings = {"im_size": (size, size), "table_oversamp": 2**14, "dtype": like.dtype}
        self._nufft = torchkbnufft.KbNufft(**settings).to(like.device)
        self._nufft_adjoint = torchkbnufft.KbNufftAdjoint(**settings).to(like.device)
        self._omega = [like.new_tensor(-each) for each in steps]  # Its exponent has a minus.

    def _forward(self, planes: Tensor) -> list[Tensor]:
        return [
            self._nufft(plane[None] + 0j, omega)[0]
            for plane, omega in zip(planes.unbind(1), self._omega, strict=True)
        ]

    def _adjoint(self, parts: tuple[Tensor, ...]) -> Tensor:
        planes = [
            self._nufft_adjoint(vis[None].contiguous(), omega)[0].real
            for vis, omega in zip(parts, self._omega, strict=True)
        ]
        return torch.stack(planes, 1)
