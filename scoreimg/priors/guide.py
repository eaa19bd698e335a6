"""What a sampler knows beyond the noisy image, for a network that has learned to use it."""

from typing import NamedTuple

import torch
from torch import Tensor

OCTAVES = 9  # of spatial frequency, from the finest down: enough for the largest image


class Routine(NamedTuple):
    """The sampler's constants. A rehearsed prior has learned them, so its file keeps its own."""

    ratio: float = 1.28
    """Of one noise level to the next."""
    kappa: float = 0.05
    """Bounds the tilt, which keeps the network's input near what it was trained on."""
    tilt_cap: float = 300.0
    """Of σ²H."""
    variance: float = 0.02
    """Of the network's estimate, in σ², as the data correct it."""
    cap: float = 30.0
    """Of that variance times H."""
    lag: float = 1.2
    """The guide is from a level at least this much higher, however many levels there are."""
    empty: float = 1.0
    """How freely the estimate follows its input on empty sky, over that on the source."""
    heat: float = 1.0
    """Of the noise that each step adds. A network draws skies smoother than those that it learned,
    takes its own for smoother still, and so ends too sure; a little more noise offsets that.
    """
    top: float = 0.0
    """The highest noise level is at least this, times the norm of the smooth sky that the data
    show. No sample gains much more than that level in the central hole.
    """
    doubt: float = 0.0
    """Added to the logits of `Doubt` in sampling. Like `heat`, it offsets what the loop loses."""


REHEARSED = Routine(variance=0.04, empty=0.2, heat=1.05, top=20.0, doubt=0.6)
"""That of a new rehearsal."""


class Guide(NamedTuple):
    maps: Tensor
    """(batch, 5, n, n): the last estimate, the part of it that the data corrected, and the tilt.
    Then, within what the data leave unmeasured, how x differs from that estimate, and the estimate.
    """
    measured: Tensor
    """(OCTAVES, 2): how far the data outdo the diffusion's noise; zero with no data."""


def measured_by_octave(left: Tensor) -> Tensor:
    """`Guide.measured`, from the share of each mode's variance that the data leave, as an rfft2."""
    size = len(left)
    rows = torch.fft.fftfreq(size, device=left.device).abs()
    frequency = torch.maximum(rows[:, None], rows[: size // 2 + 1]).clamp(min=1 / size).flatten()
    octave = (-frequency.log2() - 1 + 1e-4).long()
    values = torch.stack([1 - left, -left.log() / 4, torch.ones_like(left)], -1).flatten(0, 1)
    sums = values.new_zeros(OCTAVES + 2, 3).index_add_(0, octave, values)
    # Octaves wider than the field repeat the widest that it holds.
    sums = sums[torch.arange(OCTAVES, device=left.device).clamp(max=size.bit_length() - 2)]
    return sums[:, :2] / sums[:, 2:]
