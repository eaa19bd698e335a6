"""A prior that shows each sample to its network in one of the square's eight orientations.

The skies have none, but a network's errors do. So these become part of the samples' spread, and
average out of their mean.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from scoreimg.priors.guide import Guide
from scoreimg.priors.prior import Prior


class Turned:
    def __init__(self, prior: Prior, samples: Sequence[int]) -> None:
        self._prior, self._samples = prior, samples
        self.sde, self.guided, self.routine = prior.sde, prior.guided, prior.routine
        self.bytes_a_pixel, self.doubt = prior.bytes_a_pixel, prior.doubt

    def denoise(self, x: Tensor, sigma: float, guide: Guide | None = None) -> Tensor:
        guide = guide and guide._replace(maps=self._turned(guide.maps))
        clean = self._prior.denoise(self._turned(x), sigma, guide)
        pairs = zip(clean, self._samples, strict=True)
        return torch.stack([_mirrored(each.rot90(-n, (-2, -1)), n) for each, n in pairs])

    def _turned(self, images: Tensor) -> Tensor:
        pairs = zip(images, self._samples, strict=True)
        return torch.stack([_mirrored(each, n).rot90(n, (-2, -1)) for each, n in pairs])


def _mirrored(image: Tensor, sample: int) -> Tensor:
    return image.mT if sample & 4 else image
