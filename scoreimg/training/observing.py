"""Observations to rehearse on: random arrays and depths, some with gains that are marginalised."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from scipy.linalg import null_space
from torch import Tensor

from scoreimg.instrument.arrays import random_antennas, track, with_depth
from scoreimg.instrument.noise import thermal_noise
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.posterior.blur import convolve
from scoreimg.posterior.linearised import Unknowns, linearised
from scoreimg.posterior.quadratic import Quadratic, band_count, by_band
from scoreimg.sky import Sky
from scoreimg.training.batches import Batches
from scoreimg.training.closing import closed
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project, predict
from scoreimg.vlbi.closures import Closures

_STREAM = 2  # after the training and validation draws
_WITH_GAINS, _COMPACT_SHARE = 0.25, 0.5


class Observed(NamedTuple):
    skies: Tensor
    data: Quadratic | tuple[Sky, list[Closures]]
    """The skies share a quadratic's H, and each has its own b."""
    spacing: float
    """Of the levels: users choose more of them, and drafts take fewer."""
    reach: float
    """The share of them that is rehearsed. The lowest decide the least, so some runs stop short."""
    seed: int


@dataclass(frozen=True)
class Observations(torch.utils.data.Dataset):
    batches: Batches
    first_step: int
    shares: int
    """So many observations hold a step's images."""

    def __getitem__(self, number: int) -> Observed:
        batches, sizes = self.batches, np.array(self.batches.sizes)
        key = [batches.options.seed, _STREAM, self.first_step, batches.rank, number]
        rng = np.random.default_rng(key)
        size = int(rng.choice(sizes, p=(1 / sizes) / (1 / sizes).sum()))
        count = math.ceil(batches.images_a_step(size) / self.shares)
        # The flux scale that imaging takes from the data is only near the true peak.
        skies = torch.stack(
            [batches.images.draw(rng, size) * rng.lognormal(0.2, 0.7) for _ in range(count)]
        )
        if batches.options.closures:
            skies = skies[skies.flatten(1).any(1)]
            spacing, seed = rng.lognormal(0, 0.15), int(rng.integers(2**62))
            return Observed(skies, closed(skies, rng), spacing, min(1, rng.uniform(0.6, 1.3)), seed)
        if rng.random() < _WITH_GAINS and skies[0].any():
            # Gains make H depend on the sky. Over a long track, the sky mimics only their drifts.
            rows, sky = _random_coverage(rng, size, hours=rng.uniform(0.05, 0.6))
            skies, quadratic = skies[[0] * count], with_gains(skies[0].numpy(), sky, rows, rng)
        else:
            rows, sky = _random_coverage(rng, size, hours=min(6, rng.lognormal(0.2, 0.8)))
            quadratic = of_many(skies, sky, rows, rng)
        spacing = float(np.clip(rng.lognormal(0.15, 0.4), 0.25, 2.5))
        seed = int(rng.integers(2**62))
        if rng.random() < batches.options.miscalibrated and not quadratic.nuisance:
            quadratic = replace(
                quadratic, images=quadratic.images + _artefacts(skies, sky, rows, rng)
            )
        return Observed(skies, quadratic, spacing, min(1, rng.uniform(0.45, 1.3)), seed)


def of_many(skies: Tensor, sky: Sky, rows: Visibilities, rng: Generator) -> Quadratic:
    empty = Quadratic.of([rows], sky)
    images = torch.stack([convolve(skies.double(), x) for x in empty.blurs[0].spectra])
    noise = np.array([thermal_noise(rows.weight, rng) for _ in skies])
    return replace(empty, images=images + _by_band(noise, sky, rows))


def _artefacts(skies: Tensor, sky: Sky, rows: Visibilities, rng: Generator) -> Tensor:
    """What gains that nobody models add to b: up to a few times the noise, as in real tables.

    A network that never met data which no sky fits would run away on them.
    """
    names, (first, second) = rows.stations
    gains = rng.normal(size=(len(names), 2)) @ [rng.uniform(0.02, 0.1), 1j * rng.uniform(0.02, 0.2)]
    errors = (gains[first] + gains[second].conj()) * predict(skies.numpy(), sky, rows.u, rows.v)
    images = _by_band(errors, sky, rows)
    sigmas = images.sum(0).std((1, 2), keepdim=True) / math.sqrt(rows.weight.sum())
    return images * (rng.uniform(1, 6) / sigmas).clamp(max=1)


def _by_band(values: np.ndarray, sky: Sky, rows: Visibilities) -> Tensor:
    """The b of each (sky, row) of `values`."""
    images = np.zeros((band_count(sky), len(values), sky.size, sky.size))
    for band, chosen in by_band(rows, sky):
        some = rows[chosen]
        images[band] = back_project(some.weight * values[:, chosen], sky, some.u, some.v, 1e-8)
    return torch.from_numpy(images)


def with_gains(image: np.ndarray, sky: Sky, rows: Visibilities, rng: Generator) -> Quadratic:
    """Each antenna has one unknown gain. As in imaging, the model is linear about gains that fit,
    on which their prior is not centred, and their mean scale and shift are pinned.
    """
    model, (names, (first, second)) = predict(image, sky, rows.u, rows.v), rows.stations
    depth, each = rows.weight * np.abs(model) ** 2, np.eye(len(names))
    amplitudes = null_space(depth[None] @ (each[first] + each[second]))
    phases = null_space(depth * np.stack([rows.u, rows.v]) @ (each[first] - each[second]))
    columns = np.hstack([rng.uniform(0.01, 0.1) * amplitudes, 1j * rng.uniform(0.05, 0.8) * phases])

    def moved(columns: np.ndarray, some: np.ndarray) -> np.ndarray:
        return (columns[first[some]] + columns[second[some]].conj()) * model[some, None]

    count = columns.shape[1]
    left = thermal_noise(rows.weight, rng)
    rows = replace(rows, vis=model + left)
    prior = np.column_stack([np.eye(count), rng.normal(size=count)])
    gains = Unknowns(columns, moved, prior, np.ones(count))
    nuisance = linearised([gains], rows, left, sky, np.zeros(band_count(sky)))
    return replace(Quadratic.of([rows], sky), nuisance=nuisance)


def _random_coverage(rng: Generator, size: int, hours: float) -> tuple[Visibilities, Sky]:
    """From arrays that measure the total flux to those with a hole of many cycles a field."""
    finer = np.clip(rng.lognormal(0.05, 0.6), 1, 4)
    innermost = min(0.3, rng.lognormal(0, 1) * 2.5 * finer / size)
    count = round(rng.triangular(8, 43, 50) if rng.random() < 0.85 else rng.uniform(5, 15))
    vis = track(random_antennas(rng, 1e6, count, innermost), 1.0, rng.uniform(-70, 25), hours)
    sky = Sky(size, coarsest_pixel(vis) / finer)
    if rng.random() < _COMPACT_SHARE:  # A compact array has many baselines at the edge of its hole.
        hole = min(rng.lognormal(math.log(2.3), 0.55) / sky.field_rad, np.median(vis.baseline))
        vis = vis[vis.baseline >= hole]
    vis = replace(vis, weight=vis.baseline ** rng.normal(0, 0.35))
    depth = rng.lognormal(math.log(6), 1.8) if rng.random() < 0.88 else 10 ** rng.uniform(-2, 5)
    return with_depth(vis, 1 / depth), sky
