"""Modes of the gains, as a `Nuisance` that is linear about their present values."""

import math

import numpy as np
import torch

from scoreimg.posterior.nuisance import Coupling, Nuisance
from scoreimg.posterior.prolates import analysed, prolates
from scoreimg.posterior.quadratic import FIRST_BAND_CYCLES, band_count, by_band, cycles_of
from scoreimg.runtime.memory import check_memory
from scoreimg.selfcal.modes import ModeSearch, batches, inner, mixed
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project

_NEGLIGIBLE = 0.02  # of a mode's information once the sky has taken its share
_LARGEST_SHARE = 0.9  # A real prior leaves the sky less freedom than a white one.
_TOLERANCES = (1e-7, 1e-5)  # of the first band's transforms, and of the others'


def linearised(
    search: ModeSearch, rows: Visibilities, model: np.ndarray, left: np.ndarray, sky: Sky
) -> Nuisance:
    """`rows` measure the image's transform, `model` is the whole sky's, and `left` the residual.

    A band that says little of a mode says it as if the sky were known, which spares its U.
    """
    solver, modes, count = search.solver, search.modes, len(search.shares)
    bands, root = list(by_band(rows, sky)), np.sqrt(rows.weight)
    # JᴴW times J, the data and the residual.
    products = torch.zeros(band_count(sky), count, count + 2, dtype=torch.float64)
    for band, chosen in bands:
        for some in batches(len(chosen), count // 4 + 1):
            part = chosen[some]
            columns = solver.times(modes, part) * (root * model)[part, None]
            sides = root[part, None] * np.column_stack([rows.vis[part], left[part]])
            products[band] += torch.from_numpy(inner(columns, np.hstack([columns, sides])))
    amplitude, phase = (each.precision[:, None] for each in solver.conditionals)
    sides = amplitude * modes.real + 1j * phase * modes.imag, solver.prior_pull(solver.gains.values)
    prior, prior_pull = torch.from_numpy(inner(modes, np.column_stack(sides))).split(count, 1)
    white = torch.linalg.inv(torch.linalg.cholesky(prior + products[..., :count].sum(0)))
    products = white @ products
    precisions, pulls, misfits = (
        products[..., :count] @ white.T,
        products[..., -2],
        products[..., -1],
    )
    prior_pull = white @ prior_pull[:, 0] + misfits.sum(0)
    spread = torch.from_numpy(1 - search.shares.clip(max=_LARGEST_SHARE)).rsqrt()[:, None]
    couplings = []
    for band, chosen in bands:
        values, vectors = torch.linalg.eigh(spread * precisions[band] * spread.T)
        vectors = vectors[:, values > _NEGLIGIBLE]
        kept, mix = spread * vectors, vectors / spread
        precisions[band] = mix * values[values > _NEGLIGIBLE] @ mix.T
        pulls[band] = mix @ (pulls[band] @ kept)
        prior_pull -= mix @ (misfits[band] @ kept)
        if vectors.numel():
            columns = mixed(modes, (white.T @ kept).numpy())
            basis, images = _images(search, columns, chosen, rows, model, sky, band)
            couplings.append(Coupling(band, basis, images, mix.to(images)))
    prior = torch.eye(count) - precisions.sum(0)
    return Nuisance(couplings, precisions, pulls, prior, prior_pull)


def _images(
    search: ModeSearch,
    columns: np.ndarray,
    chosen: np.ndarray,
    rows: Visibilities,
    model: np.ndarray,
    sky: Sky,
    band: int,
) -> tuple[torch.Tensor | None, torch.Tensor]:
    """The basis that holds one band, and on it the dirty image of each of `columns`."""
    rows, model = rows[chosen], model[chosen]
    basis: torch.Tensor | None = prolates(sky.size, FIRST_BAND_CYCLES)
    if band:
        cycles = math.ceil(cycles_of(rows, sky).max()) + 2
        basis = prolates(sky.size, cycles).float() if cycles < 0.3 * sky.size else None
    shape = columns.shape[1], (sky.size if basis is None else len(basis)) ** 2
    check_memory(8 * math.prod(shape), "choose a smaller --size, or --gains off")
    images = torch.empty(shape, dtype=torch.float32 if band else torch.float64)
    for some in batches(len(images), max(len(rows), sky.size**2) // 4):
        moved = search.solver.times(columns[:, some], chosen).T * (rows.weight * model)
        dirty = back_project(moved, sky, rows.u, rows.v, _TOLERANCES[band > 0])
        images[some] = analysed(torch.from_numpy(dirty).to(images), basis)
    return basis, images
