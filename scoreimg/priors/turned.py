"""A prior that shows each sample to its network in one of the square's eight orientations.

The skies have none, but a network's errors do. So these become part of the samples' spread, and
average out of their mean.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

from scoreimg.priors.guide import Guide
from scoreimg.priors.prior import Prior

_ORIENTATIONS = 8


class Turned:
    def __init__(self, prior: Prior, samples: Sequence[int]) -> None:
        """The numbers of `samples` are consecutive."""
        self._prior, self._first = prior, samples[:_ORIENTATIONS]
        self.sde, self.guided, self.routine = prior.sde, prior.guided, prior.routine
        self.bytes_a_pixel, self.doubt = prior.bytes_a_pixel, prior.doubt

    def denoise(self, x: Tensor, sigma: float, guide: Guide | None = None) -> Tensor:
        guide = guide and guide._replace(maps=self._each(_turned, guide.maps))
        return self._each(_turned_back, self._prior.denoise(self._each(_turned, x), sigma, guide))

    def _each(self, turn: Callable[[Tensor, int], Tensor], images: Tensor) -> Tensor:
        turned = images.new_empty(images.shape)
        for start, sample in enumerate(self._first):
            turned[start::_ORIENTATIONS] = turn(images[start::_ORIENTATIONS], sample)
        return turned


def _turned(images: Tensor, sample: int) -> Tensor:
    return _mirrored(images, sample).rot90(sample, (-2, -1))


def _turned_back(images: Tensor, sample: int) -> Tensor:
    return _mirrored(images.rot90(-sample, (-2, -1)), sample)


def _mirrored(image: Tensor, sample: int) -> Tensor:
    return image.mT if sample & 4 else image
