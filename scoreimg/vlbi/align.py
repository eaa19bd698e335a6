"""Closures fix neither position nor flux, so both are set here before any statistic is taken."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from scoreimg.parabola import vertex
from scoreimg.vlbi.model import brightness


def normalised(log: Tensor) -> Tensor:
    """Planes (..., y, x) of unit flux."""
    planes = brightness(log).value
    return planes / planes.sum((-2, -1), keepdim=True)


def shift_to_centre(image: Tensor) -> Tensor:
    """The shift (y, x), in pixels, that centres the bright part of a periodic image."""
    size, bright = len(image), (image / image.max() - 0.1).clamp(0, 0.2)
    turns = (torch.arange(size).to(image) - size // 2) / size
    moments = torch.stack([bright.sum(1), bright.sum(0)]) * torch.exp(2j * math.pi * turns)
    return -moments.sum(1).angle() * size / (2 * math.pi)


def shifted(planes: Tensor, shift: Tensor) -> Tensor:
    """Move periodic planes (..., y, x) by `shift` (..., 2) pixels."""
    k = torch.fft.fftfreq(planes.shape[-1]).to(planes)
    along_y, along_x = torch.exp(-2j * math.pi * shift[..., None] * k).unbind(-2)
    return torch.fft.ifft2(torch.fft.fft2(planes) * along_y[..., None] * along_x[..., None, :]).real


def resized(image: Tensor, size: int) -> Tensor:
    """On other pixels, with the same Fourier modes as far as it can stay positive."""
    if not (margin := (size - len(image)) // 2):
        return image
    modes = pad(torch.fft.fftshift(torch.fft.fft2(image)), (margin,) * 4)
    return torch.fft.ifft2(torch.fft.ifftshift(modes)).real.relu()


def shift_to_match(planes: Tensor, reference: Tensor, blur: float) -> Tensor:
    """The shifts (..., 2) that best overlay planes on a reference, both blurred by `blur` px."""
    size = planes.shape[-1]
    k = torch.fft.fftfreq(size).to(planes)
    taper = torch.exp(-((2 * math.pi * blur) ** 2) * (k[:, None] ** 2 + k**2))
    cross = torch.fft.fft2(reference) * torch.fft.fft2(planes).conj() * taper
    score = torch.fft.ifft2(cross).real
    top, shifts = score.flatten(-2).argmax(-1, keepdim=True), []
    y, x, around = top // size, top % size, torch.arange(-1, 2, device=planes.device)
    for at, index in ((y, (y + around) % size * size + x), (x, y * size + (x + around) % size)):
        refined = vertex(*score.flatten(-2).gather(-1, index).unbind(-1))
        shifts.append((at[..., 0] + size // 2) % size - size // 2 + refined)
    return torch.stack(shifts, -1)


def similarity(image: Tensor, reference: Tensor) -> float:
    """The correlation coefficient of two images, once they are overlaid."""
    moved = shifted(image, shift_to_match(image, reference, 0.0))
    return float(torch.corrcoef(torch.stack([moved, reference]).flatten(1))[0, 1])


def overlaid(planes: Tensor, reference: Tensor, blur: float, further: Tensor | int = 0) -> Tensor:
    """Moved onto a reference, with unit flux. Shifting the root keeps the brightness positive."""
    moved = shifted(planes.sqrt(), shift_to_match(planes, reference, blur) + further).square()
    return moved / moved.sum((-2, -1), keepdim=True)


def align(planes: Tensor, blur: float) -> Tensor:
    """Overlay and centre samples (sample, ..., y, x), in place."""
    reference = planes.div_(planes.sum((-2, -1), keepdim=True)).mean(0)
    centring = shift_to_centre(reference.flatten(0, -3).mean(0))
    for sample in planes:
        sample.copy_(overlaid(sample, reference, blur, centring))
    return planes
