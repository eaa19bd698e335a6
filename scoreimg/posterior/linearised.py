"""Make a `Nuisance` of unknowns in which the data are linear about their present values."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from scoreimg.posterior.columns import batches, inner, mixed
from scoreimg.posterior.nuisance import Coupling, Nuisance
from scoreimg.posterior.prolates import analysed, prolates
from scoreimg.posterior.quadratic import band_count, by_band, cycles_of, low_cycles_of, spread_of
from scoreimg.runtime.memory import check_memory
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import dirty

_NEGLIGIBLE = 0.02  # of a mode's information once the sky has taken its share
_LARGEST_SHARE = 0.9  # A real prior leaves the sky less freedom than a white one.
_TOLERANCES = (1e-8, 1e-5)  # of the first band's transforms, and of the others'


class Unknowns(NamedTuple):
    """Of one kind."""

    columns: np.ndarray
    """One for each, in any form that is linear and that `moved` takes."""
    moved: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """J, for any such columns and the rows of some numbers."""
    prior: np.ndarray
    """Its precision, with its pull as a last column."""
    shares: np.ndarray
    """Of each one's information, that the sky may take."""


def linearised(
    kinds: Sequence[Unknowns], rows: Visibilities, left: np.ndarray, sky: Sky, smearing: np.ndarray
) -> Nuisance:
    """`rows` measure the image's transform, and `left` is their residual.

    The rows must have the weights that H was made with, or H − UᵀG⁻¹U may not be positive. For
    that reason too, each band's U gives up the `smearing` of the rows. A band that says little of
    a mode says it as if the sky were known, which spares its U.
    """
    shares = np.concatenate([kind.shares for kind in kinds])
    count, bands, root = len(shares), list(by_band(rows, sky)), np.sqrt(rows.weight)

    # JᴴW times J, the image's transform and the residual.
    products = torch.zeros(band_count(sky), count, count + 2, dtype=torch.float64)
    sides = np.column_stack([rows.vis - left, left])
    for band, chosen in bands:
        for some in (chosen[each] for each in batches(len(chosen), count)):
            both = np.hstack([*(kind.moved(kind.columns, some) for kind in kinds), sides[some]])
            both *= root[some, None]
            products[band] += torch.from_numpy(inner(both[:, :count], both))
    prior = torch.block_diag(*(torch.from_numpy(kind.prior[:, :-1]) for kind in kinds))
    prior_pull = torch.from_numpy(np.concatenate([kind.prior[:, -1] for kind in kinds]))
    white = torch.linalg.inv(torch.linalg.cholesky(prior + products[..., :count].sum(0)))
    precisions, pulls, misfits = (white @ products).split([count, 1, 1], 2)
    precisions, pulls, misfits = precisions @ white.T, pulls[..., 0], misfits[..., 0]
    prior_pull = white @ prior_pull + misfits.sum(0)
    spread = torch.from_numpy(1 - shares.clip(max=_LARGEST_SHARE)).rsqrt()[:, None]
    couplings = []
    for band, chosen in bands:
        values, vectors = torch.linalg.eigh(spread * precisions[band] * spread.T)
        vectors, share = vectors[:, values > _NEGLIGIBLE], 1 / (1 + smearing[band])
        kept, mix = spread * vectors, vectors / spread
        precisions[band] = mix * values[values > _NEGLIGIBLE] @ mix.T
        pulls[band] = mix @ ((share * pulls[band] + misfits[band]) @ kept)
        prior_pull -= mix @ (misfits[band] @ kept)
        if vectors.numel():
            mixes = (white.T @ kept).split([len(kind.shares) for kind in kinds])
            moved = [
                kind._replace(columns=mixed(kind.columns, each.numpy()))
                for kind, each in zip(kinds, mixes, strict=True)
            ]
            basis, images = _images(moved, rows, chosen, sky, band)
            couplings.append(Coupling(band, basis, images, (share * mix).to(images)))
    prior = torch.eye(count) - precisions.sum(0)
    return Nuisance(couplings, precisions, pulls, prior, prior_pull, white)


def _images(
    kinds: Sequence[Unknowns], rows: Visibilities, chosen: np.ndarray, sky: Sky, band: int
) -> tuple[torch.Tensor | None, torch.Tensor]:
    """The basis that holds one band's rows, and on it the dirty image of each column, summed over
    the kinds.
    """
    rows = rows[chosen]
    basis: torch.Tensor | None = prolates(sky.size, low_cycles_of(rows, sky))
    if band:
        cycles = math.ceil(cycles_of(rows, sky).max() + spread_of(rows, sky).max()) + 2
        basis = prolates(sky.size, cycles).float() if cycles < 0.3 * sky.size else None
    shape = kinds[0].columns.shape[1], (sky.size if basis is None else len(basis)) ** 2
    check_memory(8 * math.prod(shape), "choose a smaller --size, or --gains off")
    images = torch.empty(shape, dtype=torch.float32 if band else torch.float64)
    for some in batches(len(images), max(len(rows), sky.size**2) // 4):
        values = np.sum([kind.moved(kind.columns[:, some], chosen) for kind in kinds], 0)
        seen = dirty(values.T * rows.weight, sky, rows, _TOLERANCES[band > 0])
        images[some] = analysed(torch.from_numpy(seen).to(images), basis)
    return basis, images
