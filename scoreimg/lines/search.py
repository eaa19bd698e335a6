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
_BUCKETS, _MOST_REWEIGHINGS = 256, 4
_CLIPPED = 2.5  # times the median amplitude: about 3σ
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
        mean, total, left = _levelled(spectra)
        channel = self._axis.nearest(spectra.hz)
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
        measured = (scale := np.linalg.norm(noise, axis=1)) > 0
        images, errors, continuum = map(np.hstack, zip(*self._images(), strict=True))
        scale = (scale + ~measured)[:, None]
        widths = [each for each in _WIDTHS if each == 1 or 4 * each <= measured.sum()]
        # Correlated channels raise the noise of a sum.
        raised = {x: np.median(np.linalg.norm(_sums(noise / scale, x), axis=1)) for x in widths}
        basis, excused = self._continuum()
        cubes = _Cubes(images, errors * scale, excused * continuum, basis, measured, raised)
        sigmas = cubes.peeled()
        if cubes.suffice(free := measured & (sigmas == 0)) and sigmas.any():
            # The first fits held the line, and so made free channels stand out too.
            sigmas = cubes.peeled(free)
        if not cubes.suffice(measured & (sigmas == 0)):
            return Found(np.full(len(sigmas), sigmas.any()), sigmas)
        return Found(_with_wings(sigmas > 0, measured), sigmas)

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


def _levelled(spectra: Spectra) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each spectrum's typical value and its weight, and each row's weighted excess over that.

    The excess is clipped. An outlier would pass for a line, which is found as well by its phases.
    """
    rows, root = spectra.rows, np.sqrt(spectra.rows.weight)
    mean, total = spectra.means(rows.vis, rows.weight)
    for _ in range(_MOST_REWEIGHINGS):
        left = rows.vis - mean[spectra.number]
        sigmas = np.abs(left) * root + 1e-30
        trust = (_CLIPPED * np.median(sigmas[:: 1 + len(sigmas) // 5000]) / sigmas).clip(max=1)
        if trust.min() > 0.5:
            break
        mean = spectra.means(rows.vis, rows.weight * trust**2)[0]
    return mean, total, (left * (rows.weight * trust)).astype("c8")


class _Cubes(NamedTuple):
    images: np.ndarray
    """(channel, pixel), as are their `errors`."""
    errors: np.ndarray
    excused: np.ndarray
    """At each pixel."""
    basis: np.ndarray
    measured: np.ndarray
    raised: dict[int, float]
    """The noise of a sum over so many channels."""

    def suffice(self, free: np.ndarray) -> bool:
        return free.sum() >= _FEWEST_FREE + self.basis.shape[1] - 1

    def peeled(self, fitted: np.ndarray | None = None) -> np.ndarray:
        """How far each channel stood out from the continuum of those `fitted`, or of the rest."""
        free, sigmas = self.measured, np.zeros(len(self.measured))
        while self.suffice(free):
            peaks = self._peaks(free, free if fitted is None else fitted)
            if (highest := max(x.max() for x in peaks)) < _THRESHOLD:
                break
            for width, each in zip(self.raised, peaks, strict=True):
                taken = np.convolve(each >= max(_THRESHOLD, _AT_ONCE * highest), np.ones(width)) > 0
                sigmas[taken & free], free = highest, free & ~taken
        return sigmas

    def _peaks(self, free: np.ndarray, fitted: np.ndarray) -> list[np.ndarray]:
        """In σ: for each width, the extreme of each run of free channels."""
        roots = 1 / np.median(self.errors, 1)
        weighed = self.basis.T * (roots**2 * fitted)
        covariance = np.linalg.inv(weighed @ self.basis)
        left = (self.images - self.basis @ (covariance @ weighed @ self.images)) / self.errors
        peaks = []
        for width, noise in self.raised.items():
            beyond = _sums(self.basis * (roots * (free & ~fitted))[:, None], width)
            variance = _sums(free, width).clip(1) + np.sum(beyond @ covariance * beyond, 1)
            excess = np.abs(_sums(left * free[:, None], width))
            excess -= width * self.excused / self.errors[: len(excess)]
            peaks.append(excess.max(1) / np.sqrt(variance * max(1, noise**2 / width)))
        return peaks


def _sums(values: np.ndarray, width: int) -> np.ndarray:
    """Over each run of so many along the first axis."""
    running = np.cumsum(np.concatenate([0 * values[:1], values]), 0)
    return running[width:] - running[:-width]


def runs_of(mask: np.ndarray) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]


def _with_wings(line: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Each line is widened, as it goes on below the noise."""
    wider = line.copy()
    for run in runs_of(line):
        margin = max(1, round(_WINGS * (run.stop - run.start)))
        wider[max(run.start - margin, 0) : run.stop + margin] = True
    return wider | (line.any() and (measured & ~wider).sum() < _FEWEST_FREE)
