"""Modes of the gains, as a `Nuisance` that is linear about their present values."""

import math
from collections.abc import Callable
from functools import partial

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
    search: ModeSearch,
    rows: Visibilities,
    model: np.ndarray,
    left: np.ndarray,
    sky: Sky,
    smearing: np.ndarray,
) -> Nuisance:
    """`rows` measure the image's transform, `model` is the whole sky's, and `left` the residual.

    The rows must have the weights that H was made with, or H − UᵀG⁻¹U may not be positive. For
    that reason too, each band's U gives up the `smearing` of the rows. A band that says little of
    a mode says it as if the sky were known, which spares its U.
    """
    solver, modes, count = search.solver, search.modes, len(search.shares)
    terms, bands, root = solver.gains.terms, list(by_band(rows, sky)), np.sqrt(rows.weight)
    amplitude, phase = terms.slots_of(rows)

    def moved(by_slot: np.ndarray, some: np.ndarray) -> np.ndarray:
        """W^½·J, for some rows and some columns of gains."""
        log = amplitude[some] @ by_slot.real + 1j * (phase[some] @ by_slot.imag)
        return log * (root * model)[some, None]

    # JᴴW times J, the image's transform and the residual.
    products = torch.zeros(band_count(sky), count, count + 2, dtype=torch.float64)
    by_slot, sides = terms.sums @ modes, root[:, None] * np.column_stack([rows.vis - left, left])
    for band, chosen in bands:
        for some in batches(len(chosen), count):
            columns = moved(by_slot, chosen[some])
            both = np.hstack([columns, sides[chosen[some]]])
            products[band] += torch.from_numpy(inner(columns, both))
    curved = np.column_stack([solver.prior_times(modes), solver.constant_pull()])
    prior, prior_pull = torch.from_numpy(inner(modes, curved)).split(count, 1)
    white = torch.linalg.inv(torch.linalg.cholesky(prior + products[..., :count].sum(0)))
    precisions, pulls, misfits = (white @ products).split([count, 1, 1], 2)
    precisions, pulls, misfits = precisions @ white.T, pulls[..., 0], misfits[..., 0]
    prior_pull = white @ prior_pull[:, 0] + misfits.sum(0)
    spread = torch.from_numpy(1 - search.shares.clip(max=_LARGEST_SHARE)).rsqrt()[:, None]
    couplings = []
    for band, chosen in bands:
        values, vectors = torch.linalg.eigh(spread * precisions[band] * spread.T)
        vectors, share = vectors[:, values > _NEGLIGIBLE], 1 / (1 + smearing[band])
        kept, mix = spread * vectors, vectors / spread
        precisions[band] = mix * values[values > _NEGLIGIBLE] @ mix.T
        pulls[band] = mix @ ((share * pulls[band] + misfits[band]) @ kept)
        prior_pull -= mix @ (misfits[band] @ kept)
        if vectors.numel():
            columns = mixed(by_slot, (white.T @ kept).numpy())
            basis, images = _images(rows[chosen], columns, partial(moved, some=chosen), sky, band)
            couplings.append(Coupling(band, basis, images, (share * mix).to(images)))
    return Nuisance(couplings, precisions, pulls, torch.eye(count) - precisions.sum(0), prior_pull)


def _images(
    rows: Visibilities,
    columns: np.ndarray,
    moved: Callable[[np.ndarray], np.ndarray],
    sky: Sky,
    band: int,
) -> tuple[torch.Tensor | None, torch.Tensor]:
    """The basis that holds one band's rows, and on it the dirty image of each of `columns`."""
    basis: torch.Tensor | None = prolates(sky.size, FIRST_BAND_CYCLES)
    if band:
        cycles = math.ceil(cycles_of(rows, sky).max()) + 2
        basis = prolates(sky.size, cycles).float() if cycles < 0.3 * sky.size else None
    shape = columns.shape[1], (sky.size if basis is None else len(basis)) ** 2
    check_memory(8 * math.prod(shape), "choose a smaller --size, or --gains off")
    images = torch.empty(shape, dtype=torch.float32 if band else torch.float64)
    for some in batches(len(images), max(len(rows), sky.size**2) // 4):
        values = moved(columns[:, some]).T * np.sqrt(rows.weight)
        dirty = back_project(values, sky, rows.u, rows.v, _TOLERANCES[band > 0])
        images[some] = analysed(torch.from_numpy(dirty).to(images), basis)
    return basis, images
