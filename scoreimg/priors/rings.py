"""Averages along the ellipses of an image, which let a small network see that rings close.

Coordinates are in half-fields. Ellipses are (p − centre)ᵀQ(p − centre) = const, with
Q = [[1 + a, b], [b, 1 − a]]; a geometry is the row (a, b, centre x, centre y).
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from scoreimg.runtime.hardware import constant

_BIN = 0.75  # pixels along the minor axis
_MAX_ELONGATION = 0.98


def fit_ellipses(image: Tensor) -> Tensor:
    """The geometry (batch, 4) whose normals best follow the gradients of (batch, 1, n, n).

    The gradient g is parallel to Q(p − centre), and g × Q(p − centre) = 0 is linear in a, b and
    Q·centre. Reweighting sets aside the arcs and companions that disagree.
    """
    size = image.shape[-1]
    # Scharr's stencil, whose direction is nearly free of the grid's bias.
    along_x = constant(((-3, 0, 3), (-10, 0, 10), (-3, 0, 3)), image.dtype, image.device)
    gradient = F.conv2d(image, torch.stack([along_x, along_x.T])[:, None]).flatten(2)
    gx, gy = (gradient / (gradient.abs().amax((1, 2), keepdim=True) + 1e-30)).unbind(1)
    x, y = (axis[1:-1, 1:-1].flatten() for axis in _coordinates(size, image))
    terms = torch.stack([-gx * y - gy * x, gx * x - gy * y, gy, -gx, gy * x - gx * y], 1)
    strength = gx * gx + gy * gy + 1e-12
    weight = torch.ones_like(gx)
    for tolerance in (0.3, 0.1, 0.05, None):
        moments = ((terms * weight[:, None]) @ terms.mT).double()
        ridge = 1e-7 * moments[:, :4, :4].diagonal(dim1=1, dim2=2).sum(1) + 1e-30
        normal = moments[:, :4, :4] + torch.diag_embed(ridge[:, None].expand(-1, 4))
        solution = torch.linalg.solve_ex(normal, moments[:, :4, 4]).result.to(image.dtype)
        a, b, qx, qy = solution[..., None].unbind(1)
        if tolerance:
            normal_x, normal_y = (1 + a) * x + b * y - qx, b * x + (1 - a) * y - qy
            reach = normal_x**2 + normal_y**2 + (4 / size) ** 2
            weight = 1 / (tolerance**2 * reach + (gx * normal_y - gy * normal_x) ** 2 / strength)
    shrink = (_MAX_ELONGATION / torch.hypot(a, b)).clamp(max=1)
    a, b = a * shrink, b * shrink
    centre = torch.cat([(1 - a) * qx - b * qy, (1 + a) * qy - b * qx], 1) / (1 - a * a - b * b)
    return torch.cat([a, b, centre.clamp(-1, 1)], 1).nan_to_num()


def ring_averages(smooth: Tensor, detail: Tensor, geometry: Tensor) -> Tensor:
    """Four maps (batch, 4, n, n) from two images (batch, 1, n, n).

    They are the ring average of `smooth`, that of `detail`, the first two azimuthal harmonics
    of `detail`, and the noise left by averaging a ring: 1/√(its pixels).
    """
    batch, _, size, _ = smooth.shape
    a, b, x0, y0 = geometry[..., None].unbind(1)
    x, y = (axis.flatten() for axis in _coordinates(size, smooth))
    x, y = x - x0, y - y0
    # The Cholesky factor of Q turns ellipses into circles.
    scale = size / 2 / _BIN / ((1 + a) * (1 + torch.hypot(a, b))).sqrt()
    p, q = scale * ((1 + a) * x + b * y), scale * (1 - a * a - b * b).sqrt() * y
    radius = (p * p + q * q + 1e-6).sqrt()
    cos, sin = p / radius, q / radius
    waves = torch.stack([cos, sin, cos * cos - sin * sin, 2 * cos * sin], 1)

    smooth, detail = smooth.flatten(2), detail.flatten(2)
    values = torch.cat([torch.ones_like(smooth), smooth, detail, detail * waves], 1)
    # geometry's bounds keep every radius under √2·size pixels.
    sums = values.new_zeros(2, batch, 7, int(1.42 * size / _BIN) + 3)
    inner = radius.long()[:, None].expand_as(values)
    outward = radius.frac()[:, None]
    sums[0].scatter_add_(2, inner, values)
    sums[1].scatter_add_(2, inner, values * outward)
    binned = sums[0] - sums[1] + F.pad(sums[1], (1, -1))
    pixels = binned[:, :1] + 1e-6
    profiles = binned / pixels
    # Undo, to second order, the blur of interpolating twice.
    profiles -= F.pad(profiles.diff(2), (1, 1)) / 6
    profiles[:, :1] = (pixels + 1).rsqrt()

    maps = profiles.gather(2, inner).addcmul_(profiles.diff().gather(2, inner), outward)
    harmonics = 2 * (maps[:, 3:] * waves).sum(1)
    return torch.stack([maps[:, 1], maps[:, 2], harmonics, maps[:, 0]], 1).unflatten(2, (size, -1))


def _coordinates(size: int, like: Tensor) -> tuple[Tensor, ...]:
    axis = (torch.arange(size, dtype=like.dtype, device=like.device) + 0.5) * (2 / size) - 1
    return torch.meshgrid(axis, axis, indexing="xy")
