"""The exact visibility likelihood, at a cost that does not depend on the number of visibilities.

χ²(x) = xᵀHx − 2bᵀx + c, with H = Re(AᴴWA), b = Re(AᴴWy) and c = yᴴWy. H is a convolution with
the naturally weighted dirty beam, exact on a grid of twice the size. H and b are kept as sums
over bands of baseline length, so that a solver can weigh the bands anew without the data.

Where the rows have several primary beams, H = Σ RTR, with T each term's convolution and R its gain.

Where there is a `Nuisance`, χ² is minimised over it, which for a linear one marginalises it.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from scoreimg.cg import dot
from scoreimg.posterior.blur import Blur, TermSums, blurred, spectra_of
from scoreimg.posterior.nuisance import Nuisance
from scoreimg.posterior.prolates import analysed, prolates, synthesised
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import back_project, dirty, views_of

FIRST_BAND_CYCLES = 7
"""The first band ends at this many cycles across the field; each further band is an octave."""
_BEAM_CYCLES, _MOST_LOW_CYCLES = 1.3, 14  # across a beam's width; and across the field


@dataclass(frozen=True, eq=False)
class Quadratic:
    beams: Tensor
    """Each band's kernel of H, (band, 2n, 2n), with zero offset at [n, n].

    With `terms`, it is only the convolution that is nearest to H.
    """
    images: Tensor
    """Each band's b, (band, n, n)."""
    c: float
    count: int
    """The number of real data: two for each row."""
    nuisance: Nuisance | None = None
    total: Tensor | None = None
    """The row of a single dish's datum, over its error. It belongs to the first band."""
    terms: tuple[Blur, ...] = ()
    low_cycles: int = FIRST_BAND_CYCLES
    """Of the prolate functions that hold the first band."""
    first: Tensor | None = None
    """With `terms`, that band's H on them."""

    @classmethod
    def of(cls, chunks: Iterable[Visibilities], sky: Sky) -> Self:
        """One pass over the data, which need not fit in memory."""
        offsets = Sky(2 * sky.size, sky.pixel_rad)
        beams = np.zeros((band_count(sky), offsets.size, offsets.size))
        images = np.zeros((band_count(sky), sky.size, sky.size))
        c, count, terms, cycles = 0.0, 0, None, FIRST_BAND_CYCLES
        for chunk in chunks:
            c, count = c + chunk.power, count + 2 * len(chunk)
            if views_of(chunk, sky):
                cycles = low_cycles_of(chunk, sky)
                terms = terms or TermSums(chunk, sky, len(beams), prolates(sky.size, cycles))
            for band, chosen in by_band(chunk, sky):
                rows = chunk.lean[chosen]
                images[band] += dirty(rows.weight * rows.vis, sky, rows)
                if terms:
                    terms.add(band, rows)
                else:
                    beams[band] += back_project(rows.weight, offsets, rows.u, rows.v)
        if not terms:
            return cls(torch.from_numpy(beams), torch.from_numpy(images), c, count)
        kernels, blurs = terms.finished()
        return cls(
            kernels,
            torch.from_numpy(images),
            c,
            count,
            terms=blurs,
            low_cycles=cycles,
            first=terms.first,
        )

    def __add__(self, other: Self) -> Self:
        """That of both sets of data."""
        sums = self.beams + other.beams, self.images + other.images
        pairs = zip(self.terms, other.terms, strict=True)
        terms = tuple(a._replace(spectra=a.spectra + b.spectra) for a, b in pairs)
        both = type(self)(*sums, self.c + other.c, self.count + other.count)
        if self.first is None or other.first is None:
            return both
        return replace(
            both, terms=terms, low_cycles=self.low_cycles, first=self.first + other.first
        )

    def with_total(self, gain: np.ndarray | float, flux_jy: float, error_jy: float) -> Self:
        """With a measurement of the sum of the pixels, each over the primary beam's `gain`."""
        basis = prolates(self.size, self.low_cycles)
        row = torch.ones_like(self.b) / torch.as_tensor(gain) / error_jy
        row, images = synthesised(analysed(row, basis), basis), self.images.clone()
        images[0] += row * flux_jy / error_jy
        c, count = self.c + (flux_jy / error_jy) ** 2, self.count + 1
        return replace(self, beams=self.beams.clone(), images=images, c=c, count=count, total=row)

    @property
    def size(self) -> int:
        return self.images.shape[-1]

    @cached_property
    def b(self) -> Tensor:
        return self.images.sum(0)

    @cached_property
    def blurs(self) -> tuple[Blur, ...]:
        """Whose sum is H, by band."""
        return self.terms or (Blur(spectra_of(self.beams)),)

    @cached_property
    def diagonal(self) -> Tensor:
        """H's: the precision with which a point source's flux is known, at each pixel."""
        diagonal = torch.zeros_like(self.b)
        for term in self.blurs:
            weight = torch.fft.irfft2(term.spectra.sum(0).mT)[0, 0]
            diagonal[term.pixels] += weight * (1 if term.gain is None else term.gain**2)
        return diagonal

    @property
    def total_weight(self) -> float:
        """The mean of `diagonal`, which is nearly flat."""
        return float(self.beams[:, self.size, self.size].sum())

    def hessian(self, x: Tensor) -> Tensor:
        """Hx for images (..., n, n), with any nuisance held fixed."""
        x = x.to(self.b)
        product = blurred(x, [each._replace(spectra=each.spectra.sum(0)) for each in self.blurs])
        if self.total is None:
            return product
        return product + self.total * (self.total * x).sum((-2, -1), keepdim=True)

    def chi2(self, images: Tensor) -> Tensor:
        """χ² per real datum for each of (batch, n, n); near 1 for a good fit."""
        parts = (dot(x, self.hessian(x) - 2 * self.b) for x in images.to(self.b).split(4))
        chi2 = torch.cat(list(parts)).flatten() + self.c
        if self.nuisance:
            chi2 -= self.nuisance.best(images).square().sum(1)
        return chi2 / self.count

    def dirty_image(self, model: Tensor | None = None) -> Tensor:
        """The naturally weighted image of the data, less a model, in flux per dirty beam."""
        if model is None:
            return self.b / self.total_weight
        left = self.b - self.hessian(model)
        if self.nuisance and self.nuisance.couplings:
            left -= self.nuisance.image_of(self.nuisance.best(model[None]))[0]
        return left / self.total_weight


def band_count(sky: Sky) -> int:
    return 1 + sum(FIRST_BAND_CYCLES << k < sky.size / 2 for k in range(12))


def cycles_of(rows: Visibilities, sky: Sky) -> np.ndarray:
    """Across the field, along whichever axis has more."""
    return np.maximum(np.abs(rows.u), np.abs(rows.v)) * sky.field_rad


def spread_of(rows: Visibilities, sky: Sky) -> np.ndarray:
    """The cycles by which each term's beam widens what a row of a mosaic sees."""
    if not (rows.beams and rows.in_mosaic and views_of(rows, sky)):
        return np.zeros(len(rows.beams.terms) if rows.beams else 1)
    return np.array([_BEAM_CYCLES * sky.field_rad / term.fwhm_rad for term in rows.beams.terms])


def low_cycles_of(rows: Visibilities, sky: Sky) -> int:
    return min(FIRST_BAND_CYCLES + math.ceil(spread_of(rows, sky).max()), _MOST_LOW_CYCLES)


def bands_of(rows: Visibilities, sky: Sky) -> np.ndarray:
    """Rows that their beams spread beyond the first band's functions go to the second."""
    cycles = cycles_of(rows, sky)
    bands = np.digitize(cycles, FIRST_BAND_CYCLES << np.arange(band_count(sky) - 1))
    if not rows.in_mosaic:
        return bands
    return np.maximum(bands, cycles + spread_of(rows, sky)[rows.term] > low_cycles_of(rows, sky))


def by_band(rows: Visibilities, sky: Sky) -> Iterator[tuple[int, np.ndarray]]:
    """Each band that holds any of the rows, and which those are."""
    bands = bands_of(rows, sky)
    for band in np.flatnonzero(np.bincount(bands)).tolist():
        yield band, np.flatnonzero(bands == band)
