"""The batch of each training step, which depends only on the seed and the step's number.

So a resumed run, or one shared among processes, sees what an unbroken single one would.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from scoreimg.options.training import TrainingOptions
from scoreimg.training.datasets import Images


class Batch(NamedTuple):
    clean: Tensor
    noise: Tensor
    quantile: Tensor
    """Where each image's noise level lies in the distribution of levels."""
    total: int
    """The number of images in this step, over all processes."""


@dataclass(frozen=True)
class Batches(torch.utils.data.Dataset):
    images: Images
    options: TrainingOptions
    stream: int
    """Tells the training draws from the validation draws."""
    rank: int = 0
    processes: int = 1

    @property
    def sizes(self) -> list[int]:
        """Half-octaves, up to the largest size."""
        ladder = (base << octave for octave in range(7) for base in (16, 24))
        largest = self.options.size
        return [size for size in ladder if self.options.smallest_size <= size < largest] + [largest]

    def images_a_step(self, size: int) -> int:
        """So many that a step costs about the same at every size."""
        return round(self.options.batch * (self.options.size / size) ** 1.5)

    def __getitem__(self, step: int) -> Batch:
        size = self.sizes[step % len(self.sizes)]
        total = self.images_a_step(size)
        share = range(self.rank, total, self.processes)
        clean, noise = torch.empty(2, len(share), 1, size, size)
        quantile = torch.empty(len(share), 1, 1, 1)
        for row, index in enumerate(share):
            rng = np.random.default_rng([self.options.seed, self.stream, step, index])
            clean[row] = self.images.draw(rng, size)
            noise[row] = torch.from_numpy(rng.standard_normal((size, size), np.float32))
            quantile[row] = (index + rng.random()) / total
        return Batch(clean, noise, quantile, total)


def loaded(
    items: torch.utils.data.Dataset, numbers: Iterable[int], device: torch.device
) -> Iterator[Any]:
    """For a GPU, all the processor's cores make them ahead of time."""
    helpers = torch.get_num_threads() if device.type == "cuda" and os.name == "posix" else 0
    # Started in any other way, each helper would run the user's script again.
    shared: Any = {"num_workers": helpers, "multiprocessing_context": "fork" if helpers else None}
    return iter(torch.utils.data.DataLoader(items, None, sampler=numbers, **shared))
