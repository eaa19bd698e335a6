"""Random numbers that make the samples of a line's channels go together, as their errors do."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from scoreimg.priors.diffusion import Noise

COMMON = 0
"""The stream that all channels share."""


class LinkedNoise(Noise):
    """A sum of streams, of which neighbouring channels have some in common.

    The scales that no baseline sees are the same in all channels. A haze that is drawn anew for
    each would add up to a false flux with a narrow error bar.
    """

    def __init__(
        self,
        shares: Mapping[int, float],
        unseen_cycles: float,
        seed: int,
        samples: Sequence[int],
        size: int,
        device: torch.device,
    ) -> None:
        super().__init__(seed, samples, size, device, (COMMON,))
        self._common = shares.get(COMMON, 0.0)
        self._own = [
            (Noise(seed, samples, size, device, (n,)), x) for n, x in shares.items() if n != COMMON
        ]
        rows = torch.fft.fftfreq(size, 1 / size, device=device)
        self._unseen = torch.hypot(rows[:, None], rows[: size // 2 + 1]) < unseen_cycles

    def __call__(self, widening: int = 1) -> Tensor:
        common = super().__call__()
        mixed = sum((share * noise() for noise, share in self._own), self._common * common)
        return mixed + torch.fft.irfft2(torch.fft.rfft2(common - mixed) * self._unseen)
