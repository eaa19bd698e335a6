"""Endless streams of training images. What is drawn depends only on the generator."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import interpolate
from tqdm import tqdm

from scoreimg.errors import ScoreimgError, first_line
from scoreimg.priors.disks import random_disk
from scoreimg.priors.skies import random_compact, random_sky
from scoreimg.training.image_files import Loader, NoSuchBand, find_images

SIMULATORS = {"disks": random_disk, "general": random_sky, "compact": random_compact}
_DESCRIBED = {
    "disks": "the disk simulator",
    "general": "the general simulator",
    "compact": "the simulator of compact sources",
}
_MIXED_SHARE = 0.15
_VALIDATION_SHARE = 0.05
_SMALLEST_SIDE = 16


class Images(Protocol):
    def draw(self, rng: Generator, size: int) -> Tensor:
        """One (size, size) image, scaled to a peak near 1."""


@dataclass(frozen=True)
class Dataset:
    training: Images
    validation: Images
    description: dict[str, Any]

    def mixed_with(self, other: Dataset) -> Dataset:
        parts = Mixed(self.training, other.training), Mixed(self.validation, other.validation)
        return Dataset(*parts, {**self.description, "mixed with": other.description})


@dataclass(frozen=True)
class Simulated:
    simulator: Callable[[Generator, int], np.ndarray]

    def draw(self, rng: Generator, size: int) -> Tensor:
        return torch.from_numpy(self.simulator(rng, size))


@dataclass(frozen=True)
class Mixed:
    main: Images
    other: Images

    def draw(self, rng: Generator, size: int) -> Tensor:
        return (self.other if rng.random() < _MIXED_SHARE else self.main).draw(rng, size)


@dataclass(frozen=True)
class StoredImages:
    loaders: list[Loader]
    sides: np.ndarray
    clip: float | None

    def draw(self, rng: Generator, size: int) -> Tensor:
        # Enlarged thumbnails would teach the prior that nothing is sharp.
        sharp = np.flatnonzero(self.sides >= min(size, np.quantile(self.sides, 0.95)))
        image = torch.from_numpy(self.loaders[rng.choice(sharp)]().astype(np.float32))
        if self.clip:
            return _augmented(image.clamp(0, self.clip) / self.clip, rng, size)
        image = _augmented(image / image.max(), rng, size)
        return image / image.max().clamp(min=1e-2)


def open_dataset(source: str | Path, band: str = "r", clip: float | None = None) -> Dataset:
    """Open a simulator, a file or a folder. Unusable images are skipped and counted."""
    if source in SIMULATORS:
        images = Simulated(SIMULATORS[str(source)])
        return Dataset(images, images, {"source": _DESCRIBED[str(source)]})
    path = Path(source)
    if not path.exists():
        raise ScoreimgError(
            f"{path}: no such file or folder (the simulators are {', '.join(SIMULATORS)})"
        )
    loaders, sides, faults = [], [], []
    for loader in tqdm(find_images(path, band), "Checking images", disable=None, leave=False):
        try:
            sides.append(_usable_side(loader()))
            loaders.append(loader)
        except NoSuchBand:
            raise
        except Exception as error:  # Whatever a damaged image raises, the rest still train.
            faults.append(first_line(error))
    if len(loaders) < 2:
        cause = f"; {len(faults)} were skipped, the first with: {faults[0]}" if faults else ""
        raise ScoreimgError(f"{path}: holds fewer than two usable images in band {band}{cause}")
    order = np.random.default_rng(0).permutation(len(loaders))
    validation, training = (
        StoredImages([loaders[index] for index in part], np.array(sides)[part], clip)
        for part in np.split(order, [max(1, round(_VALIDATION_SHARE * len(order)))])
    )
    counts = {"images": len(loaders), "skipped": len(faults)}
    return Dataset(training, validation, {"source": path.resolve().name, **counts})


def _usable_side(image: np.ndarray) -> int:
    if not np.isfinite(image).all():
        raise ScoreimgError("pixels that are not finite")
    if image.max() <= 0:
        raise ScoreimgError("no positive pixel")
    if min(image.shape) < _SMALLEST_SIDE:
        raise ScoreimgError(f"a side under {_SMALLEST_SIDE} pixels")
    return min(image.shape)


def _augmented(image: Tensor, rng: Generator, size: int) -> Tensor:
    """A random square crop, in one of its eight orientations."""
    side = round(min(image.shape) * rng.uniform(0.7, 1))
    top, left = (int(rng.integers(length - side + 1)) for length in image.shape)
    crop = image[None, None, top : top + side, left : left + side]
    image = interpolate(crop, (size, size), mode="bilinear", antialias=True)[0]
    if rng.random() < 0.5:
        image = image.flip(-1)
    return image[0].rot90(int(rng.integers(4)))
