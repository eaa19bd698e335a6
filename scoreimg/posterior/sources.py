"""The sources beside the image, as unknowns that are marginalised with it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from scoreimg.instrument.field import Field
from scoreimg.instrument.points import differences, inner
from scoreimg.instrument.source import UNKNOWNS, slopes, widths
from scoreimg.posterior.linearised import Unknowns, linearised
from scoreimg.posterior.nuisance import Nuisance
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.visibilities.table import Visibilities

_FLAT = 1e4  # times the noise


def with_unknowns(
    quadratic: Quadratic,
    field: Field,
    rows: Visibilities,
    left: np.ndarray,
    smearing: np.ndarray,
    others: Sequence[Unknowns] = (),
) -> Quadratic:
    """With the `others` and then the field's sources as its nuisance; see `linearised`."""
    if not (kinds := [*others, *([_unknowns(field, rows)] if field.sources else [])]):
        return quadratic
    return replace(quadratic, nuisance=linearised(kinds, rows, left, field.sky, smearing))


def _unknowns(field: Field, rows: Visibilities) -> Unknowns:
    """Amounts of `slopes`, source by source."""
    units_of = (replace(source, flux_jy=source.unit_jy) for source in field.sources)
    models = np.stack([field.seen(unit, rows).astype("c8") for unit in units_of], 1)
    terms = slopes(rows)
    units = np.array([widths(rows.weight * np.abs(model) ** 2, terms) for model in models.T])
    for each, source in zip(units, field.sources, strict=True):
        if source.fixed:
            noise_jy = rows.weight.sum() ** -0.5
            each[0], each[1:] = abs(source.flux_jy) + _FLAT * noise_jy, each[1:] * noise_jy / _FLAT
        elif source.point:
            each[3] /= _FLAT**2
    units = units.ravel()
    shares = np.isin(np.arange(len(field.sources)), inner(field)).repeat(UNKNOWNS).astype(float)

    def moved(columns: np.ndarray, some: np.ndarray) -> np.ndarray:
        by_source = columns.reshape(len(field.sources), -1)
        changes = (models[some] @ by_source).reshape(len(some), UNKNOWNS, -1)
        return np.einsum("ru,ruc->rc", terms[some], changes)

    prior = np.column_stack([np.diag(units**-2), 0 * units])
    return Unknowns(np.eye(len(units), dtype=complex), moved, prior, shares)


def source_changes(
    nuisance: Nuisance, count: int, images: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The means (image, source, unknown) given each image, and the variances about them."""
    readout = _readout(nuisance, count)
    means = nuisance.best(torch.from_numpy(images)).numpy() @ readout
    return means.reshape(len(images), count, -1), np.square(readout).sum(0).reshape(count, -1)


def changes_before_sources(
    quadratic: Quadratic, field: Field, images: np.ndarray
) -> tuple[np.ndarray, float]:
    """Of the last of the `others`: its mean given each image, and the variance about that."""
    assert quadratic.nuisance
    readout = quadratic.nuisance.whitening[:, -1 - UNKNOWNS * len(field.sources)].numpy()
    return quadratic.nuisance.best(torch.from_numpy(images)).numpy() @ readout, readout @ readout


def recentred(field: Field, nuisance: Nuisance, images: np.ndarray) -> tuple[Field, np.ndarray]:
    """The field with the points in its image at their mean, given the images; and those images
    with what each asks of the points beyond that.
    """
    changes, sources = source_changes(nuisance, len(field.sources), images)[0], list(field.sources)
    for number in inner(field):
        sources[number] = sources[number].changed(changes[:, number].mean(0))
    return replace(field, sources=tuple(sources)), with_own_points(field, images, changes)


def with_own_points(field: Field, images: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """With what each image's `changes` ask of the points beyond their mean."""
    own = differences(field, changes)
    return images + own - own.mean(0)


def drawn_changes(
    nuisance: Nuisance, count: int, images: np.ndarray, rngs: Iterable[Generator]
) -> np.ndarray:
    """(image, source, unknown): one draw for each image, from its own generator."""
    noise = np.array([rng.standard_normal(len(nuisance)) for rng in rngs])
    values = nuisance.best(torch.from_numpy(images)).numpy() + noise
    return (values @ _readout(nuisance, count)).reshape(len(images), count, -1)


def _readout(nuisance: Nuisance, count: int) -> np.ndarray:
    """From the nuisance's values to the unknowns of `count` sources, which are its last."""
    return nuisance.whitening[:, -UNKNOWNS * count :].numpy()
