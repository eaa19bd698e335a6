"""A small U-Net that denoises a field of any size, octave by octave.

The way down is plain 2 × 2 averaging, which keeps the noise white and halves it. On the way up
each octave denoises its own image, given the estimate and features of the octave below. Octaves
share weights, so the lowest always sees the whole field and larger images only add octaves.

Everything is computed in units of the noise, so D(ax, aσ) = a·D(x, σ): the prior has no flux
scale of its own.
"""

import math
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from scoreimg.priors.doubt import Doubt
from scoreimg.priors.guide import Guide
from scoreimg.priors.rings import fit_ellipses, ring_averages
from scoreimg.priors.sde import SDE
from scoreimg.runtime.hardware import constant

_LOWEST = 24  # pixels; no octave lies below one this small
_COARSE = 48  # octaves up to this size are cheap, and get the wider stage
_LARGEST_TRAINED = 256
_PASSED_UP = 16  # feature channels
_QUADRATIC_UP_TO = 50  # squared errors of 1σ; below this the loss is the plain squared error
_HINTS, _GATES = 6, 6  # maps for each pixel
_GUIDE_HINTS, _GUIDE_GATES, _GUIDE_OCTAVES = 5, 3, 3
_FILL_GAINS = (4, 20, 20)


class UNet(nn.Module):
    def __init__(
        self,
        width: int = 32,
        blocks: int = 3,
        guided: bool = False,
        coarse_width: int | None = None,
        summaries: int = 0,
        fills: bool = False,
    ) -> None:
        super().__init__()
        self.guided = guided
        coarse_width = coarse_width or 2 * width
        self.coarse = _Stage(coarse_width, blocks + 1, guided, summaries)
        self.fine = _Stage(width, blocks, guided, summaries)
        self.coarse_filler = _Filler(coarse_width) if fills else None
        self.fine_filler = _Filler(width) if fills else None
        self.doubt = Doubt() if fills else None
        self.to(memory_format=torch.channels_last)

    def padded_size(self, size: int) -> int:
        """The least size, from `size` up, whose octaves are all even."""
        step = 2 << max(0, math.ceil(math.log2(size / _LOWEST)))
        return math.ceil(size / step) * step

    def forward(self, x: Tensor, sigma: Tensor, guide: Guide | None = None) -> Tensor:
        return self.octaves(x, sigma, guide)[-1]

    def loss(self, clean: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
        """Denoising score matching, for each image."""
        return loss_by_octave(self.octaves(clean + sigma * noise, sigma), clean, sigma)

    def draw_sigma(self, quantile: Tensor, sde: SDE) -> Tensor:
        """Noise levels to train on: log-normal around those at which structure is decided."""
        sigma = 0.15 * torch.exp(2.5 * torch.special.ndtri(quantile))
        return sigma.clamp(*sde.sigma_range)

    def octaves(self, x: Tensor, sigma: Tensor, guide: Guide | None = None) -> list[Tensor]:
        """Estimates of the clean image at each octave, coarsest first.

        x is (batch, 1, n, n), and sigma (batch, 1, 1, 1) is its noise.
        """
        pyramid = [(torch.cat([x, guide.maps], 1) if guide else x) / sigma]
        while pyramid[-1].shape[-1] > _LOWEST:
            pyramid.append(2 * F.avg_pool2d(pyramid[-1], 2))
        half = pyramid[-1].shape[-1] // 2
        below = x.new_zeros(len(x), 1, half, half)
        context = x.new_zeros(len(x), _PASSED_UP, half, half)
        estimates, revised = [], below
        for depth, maps in reversed(list(enumerate(pyramid))):
            # Only the fine stage is ever trained on an image's own pixels.
            coarse = depth and maps.shape[-1] <= _COARSE
            stage = self.coarse if coarse else self.fine
            here = guide and Guide(maps[:, 1:], guide.measured[depth : depth + _GUIDE_OCTAVES])
            filler = self.coarse_filler if coarse else self.fine_filler
            filling = _Filling.of(filler, here, revised) if filler and here else None
            estimate, features = stage(maps[:, :1], below, context, here, filling)
            estimates.append(estimate * (sigma / 2**depth))
            if depth:
                below = estimate.detach() / 2
                revised = below - here.maps[:, :1] / 2 if here else below
                context = F.interpolate(features[:, :_PASSED_UP], scale_factor=2)
        return estimates


def loss_by_octave(estimates: list[Tensor], clean: Tensor, sigma: Tensor | float) -> Tensor:
    """The squared error of estimates at any octaves, for each image.

    The root evens out easy and hard images. Errors count again after binning, since an offset
    far below the noise of one pixel still spoils the total flux.
    """
    losses = []
    for estimate in estimates:
        size = estimate.shape[-1]
        binning = clean.shape[-1] // size
        error = (estimate - F.avg_pool2d(clean, binning)) * (binning / sigma)
        for factor in (1, 4, 16):
            if factor <= size:
                binned = factor * F.avg_pool2d(error, factor).flatten(1)
                power = (binned.square().sum(1) + _QUADRATIC_UP_TO) / binned.shape[1]
                losses.append((power / factor).sqrt())
    return torch.stack(losses).mean(0)


class _Filler(nn.Module):
    """Lets a stage keep the detail that the data gave its guide, and still move what they leave
    unmeasured. One gate for all scales would hold the flux in a central hole at its first guess.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4 * len(_FILL_GAINS), width, 3, padding=1, bias=False)
        self.head = nn.Conv2d(width, 4 * len(_FILL_GAINS), 1)
        for weight in self.parameters():
            nn.init.zeros_(weight)


class _Filling(NamedTuple):
    layers: _Filler
    maps: Tensor
    """The guide's two unmeasured parts, and how the octave below revised its estimate."""

    @classmethod
    def of(cls, layers: _Filler, guide: Guide, revised: Tensor) -> Self:
        with torch.autocast(revised.device.type, enabled=False):
            return cls(layers, torch.cat([guide.maps[:, 3:], _upsampled(revised)], 1))

    def features(self) -> Tensor:
        gains = constant(_FILL_GAINS, self.maps.dtype, self.maps.device)[:, None, None]
        hints = F.pixel_unshuffle(_compressed(gains * self.maps) / 2, 2)
        return self.layers.stem(_channels_last(hints))

    def change(self, features: Tensor) -> Tensor:
        gates = _by_pixel(self.layers.head(features))
        return 2 * (gates * self.maps.clamp(-5, 5)).sum(1, keepdim=True)


class _Stage(nn.Module):
    """One octave. It works on 2 × 2 blocks of pixels, which quarters its cost."""

    def __init__(self, width: int, blocks: int, guided: bool, summaries: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4 * _HINTS + _PASSED_UP, width, 3, padding=1)
        self.octave = nn.Parameter(torch.zeros(width))
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(blocks)))
        if summaries:
            self.blocks.insert(blocks // 2, _Summary(width, summaries))
        self.head = nn.Conv2d(width, 4 * _GATES, 1)
        silent: list[nn.Module] = [self.head]
        if guided:
            self.guide_stem = nn.Conv2d(4 * _GUIDE_HINTS, width, 3, padding=1, bias=False)
            self.guide_bias = nn.Linear(2 * _GUIDE_OCTAVES, width)
            self.guide_head = nn.Conv2d(width, 4 * _GUIDE_GATES, 1)
            silent += [self.guide_stem, self.guide_bias, self.guide_head]
        for weight in nn.ModuleList(silent).parameters():
            nn.init.zeros_(weight)

    def forward(
        self,
        noisy: Tensor,
        below: Tensor,
        context: Tensor,
        guide: Guide | None,
        filling: _Filling | None,
    ) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), torch.autocast(noisy.device.type, enabled=False):
            smooth = _upsampled(below)
            hints, guesses = _hints_and_guesses(noisy, below, smooth)
        stacked = torch.cat([F.pixel_unshuffle(hints, 2), context], 1)
        octave = math.log2(min(noisy.shape[-1], _LARGEST_TRAINED) / 64)
        bias = self.stem.get_parameter("bias") + octave * self.octave
        features = F.conv2d(_channels_last(stacked), self.stem.weight, bias, padding=1)
        if guide:
            # Where the data are weak, the guide could only repeat what `noisy` holds.
            heed = guide.measured[:2, 0].mean()
            shown = _channels_last(F.pixel_unshuffle(heed * _guide_hints(guide.maps, smooth), 2))
            bias = heed * self.guide_bias(guide.measured.flatten())
            features = features + F.conv2d(shown, self.guide_stem.weight, bias, padding=1)
            if filling:
                features = features + heed * filling.features()
        features = self.blocks(features)
        gates = _by_pixel(self.head(features))
        offset, mix, threshold = gates.split([1, 4, 1], 1)
        estimate = noisy - guesses[:, :1] - offset - (mix * guesses).sum(1, keepdim=True)
        if guide:
            (last, corrected, tilt), gates = (
                guide.maps[:, :3].split(1, 1),
                self.guide_head(features),
            )
            trust, further, untilt = _by_pixel(gates).split(1, 1)
            estimate = estimate + heed * (2 * trust).tanh() * (last - estimate).clamp(-5, 5)
            estimate = estimate + heed * (
                2 * further * corrected.clamp(-1, 1) + untilt * tilt.clamp(-5, 5) / 8
            )
            if filling:
                estimate = estimate + heed * filling.change(features)
        # A sum never cancels exactly, and what it leaves on empty sky grows into a false halo.
        # So values below a learned threshold, at first the noise of the field's mean, fade out.
        faint = (2 * threshold.clamp(-20, 8)).exp() / noisy.shape[-1] ** 2
        return estimate - estimate * faint / (estimate * estimate + faint), features


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(F.silu(self.first(features), inplace=True)).add_(features)


class _Summary(nn.Module):
    """Tells every pixel what the whole source is like, such as how rough or how sharp.

    Without it each place decides that for itself, and all samples come out equally rough.
    """

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.where = nn.Linear(width, count)
        self.first = nn.Linear(count * (width + 1), width)
        self.second = nn.Linear(width, 2 * width)
        for weight in self.second.parameters():
            nn.init.zeros_(weight)

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.permute(0, 2, 3, 1).flatten(1, 2)
        weights = self.where(pixels).sigmoid().mT
        areas = 1 + weights.float().sum(2, keepdim=True)
        means = torch.cat([weights @ pixels / areas, areas.log() / 4], 2).flatten(1)
        # Unbounded, it would feed on itself from octave to octave in data deeper than any it saw.
        scale, shift = (
            self.second(F.silu(self.first(means))).clamp(-2, 2)[..., None, None].chunk(2, 1)
        )
        return torch.addcmul(shift, features, 1 + scale)


def _hints_and_guesses(noisy: Tensor, below: Tensor, smooth: Tensor) -> tuple[Tensor, Tensor]:
    """What a stage is shown, and the maps that it mixes into its estimate of the noise."""
    detail = noisy - smooth
    # The square root lets faint outer rings vote on the geometry beside the bright core.
    geometry = fit_ellipses((below.relu() + 1).sqrt())
    ring, ring_detail, harmonics, scatter = ring_averages(smooth, detail, geometry).split(1, 1)
    # Noise is never large, so bounded guesses lose nothing and keep bright pixels exact.
    guesses = torch.cat([detail, ring_detail, harmonics, ring - smooth], 1)
    gain = constant((1, 4, 3, 4), noisy.dtype, noisy.device)[:, None, None]
    hints = [_compressed(guesses * gain), _compressed(8 * smooth) / 3, 4 * scatter]
    return torch.cat(hints, 1), guesses.clamp(-5, 5)


def _guide_hints(maps: Tensor, smooth: Tensor) -> Tensor:
    """The guide is far less noisy than the image, so it is shown at a far higher gain."""
    last, corrected, tilt = maps[:, :3].split(1, 1)
    fine = last - F.avg_pool2d(last, 3, 1, 1, count_include_pad=False)
    hints = torch.cat([40 * last, 40 * fine, 6 * (last - smooth), 60 * corrected, tilt], 1)
    return _compressed(hints) / 2


def _channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def _by_pixel(blocks: Tensor) -> Tensor:
    return F.pixel_shuffle(blocks.contiguous(), 2).float()


def _compressed(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic beyond: asinh, by functions that are vectorised."""
    return (values.abs() + (values * values + 1).sqrt()).log().copysign(values)


def _upsampled(image: Tensor) -> Tensor:
    """Twice the pixels, keeping each pixel's mean; exact for quartic polynomials."""
    slope = constant((3, -22, 0, 22, -3), image.dtype, image.device) / 128
    centre = constant((0, 0, 1, 0, 0), image.dtype, image.device)
    halves = torch.stack([centre - slope, centre + slope])
    kernels = torch.einsum("ai,bj->abij", halves, halves).reshape(4, 1, 5, 5)
    return F.pixel_shuffle(F.conv2d(F.pad(image, (2, 2, 2, 2), "replicate"), kernels), 2)
