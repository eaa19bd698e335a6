"""Find the channels that hold a line, from small dirty cubes of fields of several sizes.

The continuum is a polynomial through each pixel's free channels. The channels that stand out from
it most are set aside, again and again, until the rest agree with it.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, sparse

from scoreimg.lines.windows import Axis, Spectra

_SIZE, _ZOOM, _TAPERS = 32, 4, (1, 2, 4)  # Each taper's image has pixels so many times as wide.
_BUCKETS = 256
_THRESHOLD, _AT_ONCE = 6.0, 0.8  # in σ; and of the highest
_WIDTHS = (1, 2, 4, 8, 16, 32)  # channels
_BANDPASS, _MOST_EXCUSED = 0.01, 0.5  # of the continuum
_FEWEST_FREE, _WINGS = 3, 0.1


class Found(NamedTuple):
    line: np.ndarray
    """A mask over the channels. It is true throughout where too few are free to tell."""
    sigmas: np.ndarray
    """By which each stood out."""


class LineSearch:
    def __init__(self, axis: Axis, widest_rad: float, pixel_rad: float) -> None:
        """The fields shrink from the widest until they have pixels of `pixel_rad`."""
        count = max(1, math.ceil(math.log(_ZOOM * widest_rad / (2 * _SIZE * pixel_rad), _ZOOM)))
        self._axis, self._fields = axis, widest_rad / _ZOOM ** np.arange(count)
        self._rng = np.random.default_rng(0)
        # The last column holds each spectrum's mean, and the last rows hold sums of noise.
        self._cells = _SIZE * (_SIZE // 2 + 1)
        self._sums = np.zeros((count * self._cells + _BUCKETS, axis.length + 1), "c8")
        self._weights = np.zeros(self._sums.shape, "f4")

    def add(self, spectra: Spectra) -> None:
        rows, heads, length = spectra.rows, spectra.heads, self._axis.length
        mean, total = spectra.means(rows.vis, rows.weight)
        channel = self._axis.nearest(spectra.hz)
        left = (rows.weight * (rows.vis - mean[spectra.number])).astype("c8")
        sums = np.column_stack([spectra.table(left, channel, length), (mean * total).astype("c8")])
        sums = np.where((turned := heads.u < 0)[:, None], sums.conj(), sums)
        weights = spectra.table(rows.weight.astype("f4"), channel, length)
        u, v = (
            np.rint(np.outer(self._fields, np.where(turned, -x, x))) for x in (heads.u, heads.v)
        )
        level, spectrum = np.nonzero(np.maximum(u, np.abs(v)) < _SIZE / 2)
        cell = level * self._cells + (v % _SIZE * (_SIZE // 2 + 1) + u)[level, spectrum]
        bucket = len(self._sums) - 1 - self._rng.integers(_BUCKETS, size=len(heads))
        signs = np.r_[np.ones(len(cell)), self._rng.choice([-1, 1], len(heads))].astype("f4")
        used, place = np.unique(np.r_[cell.astype(int), bucket], return_inverse=True)
        gridding = sparse.csr_array((signs, (place, np.r_[spectrum, np.arange(len(heads))])))
        self._sums[used] += gridding @ sums
        self._weights[used] += abs(gridding) @ np.column_stack([weights, total.astype("f4")])

    def found(self) -> Found:
        weight = self._weights[-_BUCKETS:, :-1].sum(0)
        noise = self._sums[-_BUCKETS:, :-1].T / np.sqrt(2 * weight[:, None] + 1e-30)
        scale = np.linalg.norm(noise, axis=1)
        free, sigmas = scale > 0, np.zeros(len(scale))
        images, errors, continuum = map(np.hstack, zip(*self._images(), strict=True))
        errors, noise = errors * (scale[:, None] + ~free[:, None]), noise / (scale + ~free)[:, None]
        widths = [each for each in _WIDTHS if each == 1 or 4 * each <= free.sum()]
        # Correlated channels raise the noise of a sum.
        raised = [np.sqrt(np.median(np.sum(np.abs(_sums(noise, x)) ** 2, 1)) / x) for x in widths]
        basis, excused = self._continuum()
        precision = free / np.median(errors, 1) ** 2
        images, excused = images / errors, excused * continuum / errors
        while free.sum() >= _FEWEST_FREE + basis.shape[1] - 1:
            weighed = basis.T * (precision * free)
            fit = basis @ np.linalg.solve(weighed @ basis, weighed @ (images * errors))
            left = (images - fit / errors) * free[:, None]
            peaks = [
                (np.abs(_sums(left, x)) - x * excused[: len(left) - x + 1]).max(1)
                / (max(factor, 1) * np.sqrt(_sums(free, x).clip(1)))
                for x, factor in zip(widths, raised, strict=True)
            ]
            if (highest := max(x.max() for x in peaks)) < _THRESHOLD:
                return Found(_with_wings(sigmas > 0, scale > 0), sigmas)
            for width, each in zip(widths, peaks, strict=True):
                taken = np.convolve(each >= max(_THRESHOLD, _AT_ONCE * highest), np.ones(width)) > 0
                sigmas[taken & free], free = highest, free & ~taken
        return Found(np.full(len(free), sigmas.any()), sigmas)

    def _images(self) -> Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """(channel, pixel) in Jy/beam; their noise by the weights; and the continuum's peak."""
        squares = np.add.outer(fft.fftfreq(_SIZE) ** 2, fft.rfftfreq(_SIZE) ** 2)
        for level in range(len(self._fields)):
            cells = slice(level * self._cells, (level + 1) * self._cells)
            sums, weights = (
                x[cells].T.reshape(-1, *squares.shape) for x in (self._sums, self._weights)
            )
            for step in _TAPERS if weights.any() else ():
                taper = np.exp(-8 * (step**2 - 1) * squares).astype("f4")
                total = np.tensordot(weights, taper) + 1e-30
                images = fft.ifft2(sums * taper, (_SIZE,) * 2, norm="forward").real[
                    :, ::step, ::step
                ]
                images = images.reshape(len(total), -1) / total[:, None]
                errors = np.sqrt(np.tensordot(weights, taper**2) + 1e-30) / total
                peak = np.full(images.shape[1], np.abs(images[-1]).max())
                yield images[:-1], errors[:-1, None] + 0 * images[:-1], peak

    def _continuum(self) -> tuple[np.ndarray, float]:
        """Its polynomials (channel, degree), and the share of it that they may miss.

        A source at a field's edge turns in phase across the window.
        """
        axis = self._axis
        turn = np.pi * _SIZE / 2 * axis.length * axis.step_hz / axis.first_hz
        degree = 0 if turn < 0.025 else 1 if turn < 0.2 or axis.length < 24 else 2
        missed = turn ** (degree + 1) / 2**degree / math.factorial(degree + 1)
        basis = np.vander(np.linspace(-1, 1, axis.length), degree + 1)
        return basis, min(_BANDPASS + missed, _MOST_EXCUSED)


def _sums(values: np.ndarray, width: int) -> np.ndarray:
    """Over each run of so many along the first axis."""
    running = np.cumsum(np.concatenate([0 * values[:1], values]), 0)
    return running[width:] - running[:-width]


def _with_wings(line: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Each line is widened, as it goes on below the noise."""
    wider = line.copy()
    for (run,) in ndimage.find_objects(ndimage.label(line)[0]):
        margin = max(1, round(_WINGS * (run.stop - run.start)))
        wider[max(run.start - margin, 0) : run.stop + margin] = True
    return wider | (line.any() and (measured & ~wider).sum() < _FEWEST_FREE)
