"""Find the point sources within the image, which are then unknowns of their own.

The prior holds a faint point back, and cannot follow a very bright one.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage, optimize

from scoreimg.instrument.field import Field
from scoreimg.instrument.points import MARGIN_PIXELS, inner
from scoreimg.instrument.source import Source, slopes
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.planning.sources import MOST_SOURCES, best_fit, less, refitted
from scoreimg.posterior.drafts import drafts
from scoreimg.posterior.quadratic import Quadratic, band_count
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.posterior.sources import recentred, source_changes, with_unknowns
from scoreimg.priors.prior import LearnedPrior
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import observed

FALSE_ALARMS = 0.01
"""The chance that noise alone adds a point to a field."""

_TRIED_FROM = 0.8  # of the threshold, as the image takes part of a point that is not modelled
_HIDDEN_BELOW = 0.2  # of the brightest candidate: fainter ones may be its sidelobes
_CONFUSION = 1.5  # times the sharpest detail nearby, which no prior renders exactly
_CROWDED = 4  # finest details: points so close may be pieces of one resolved source
_MOST_ROUNDS, _MOST_TRIED = 5, 12
_DRAFTS, _DRAFTS_FOR_A_VERDICT = 2, 4
_RESOLVED_CHI2, _RESOLVED_FLUX = 8.0, 1.03
_NEGLECTED_CHI2 = 3.0


def with_points(field: Field, rows: Visibilities, prior: LearnedPrior) -> Field | None:
    """A field with all its significant points, or None if this one will do.

    `rows` measure its image's transform.
    """
    search, proposed = _Search(field, rows, prior), 0
    for rounds in range(1, 1 + _MOST_ROUNDS):
        before, known = search.field, len(_found(search.field)) - proposed
        search.judge()
        settled = _neglected(before, search.field, rows) < _NEGLECTED_CHI2
        # Only a change of the model can bring anything more to light.
        changed = rounds == 1 or not settled or len(_found(search.field)) > known
        proposed = search.propose() if changed and rounds < _MOST_ROUNDS else 0
        if settled and not proposed:
            break
    same = len(_found(field)) == len(_found(search.field))
    return (
        None if same and _neglected(field, search.field, rows) < _NEGLECTED_CHI2 else search.field
    )


class _Search:
    def __init__(self, field: Field, rows: Visibilities, prior: LearnedPrior) -> None:
        self.field, self.sky, self.prior = field, field.sky, prior
        self.whole = replace(rows, vis=rows.vis + field.outside(rows))
        self.threshold, self.tried = _threshold(field, rows), list[Source]()
        self.finest = finest_detail(field, rows)
        self.confusion_jy = np.zeros((field.sky.size,) * 2)

    def judge(self) -> None:
        """Draft the image with the points marginalised, and refit those or drop them."""
        field, rows = self.field, self._rows()
        quadratic = Quadratic.of([rows], self.sky)
        image, peak_jy = ridge_estimate(quadratic)
        left = rows.vis - observed(image, self.sky, rows)
        self.quadratic = with_unknowns(quadratic, field, rows, left, np.zeros(band_count(self.sky)))
        count = _DRAFTS_FOR_A_VERDICT if _found(field) else _DRAFTS
        images = drafts(self.quadratic, peak_jy, self.prior, range(count))
        self.image = images.mean(0)
        self.smooth = _without_dots(self.image, round(2 * self.finest))
        detail = self.smooth - ndimage.gaussian_filter(self.smooth, 1.5 * self.finest)
        nearby = ndimage.maximum_filter(detail, 1 + 2 * round(2 * self.finest))
        self.confusion_jy = np.maximum(self.confusion_jy, _CONFUSION * self.finest**2 * nearby)
        if not ((nuisance := self.quadratic.nuisance) and _found(field)):
            return
        means, variances = source_changes(nuisance, len(field.sources), images)
        errors = np.sqrt(variances[:, 0] + means[..., 0].var(0, ddof=1))
        errors *= [source.flux_jy for source in field.sources]
        self.field = moved = recentred(field, nuisance, images)[0]
        left, kept = self._left_by(self.image), []
        for number, source in enumerate(moved.sources):
            if not source.found:
                kept.append(source)
            elif (
                number in inner(moved)
                and self._stands_out(source, errors[number])
                and not _resolved(source, left)
            ):
                kept.append(replace(source, sigmas=source.flux_jy * quadratic.total_weight**0.5))
        self.field = replace(field, sources=tuple(kept))

    def propose(self) -> int:
        """Add, and count, the places where the drafts have a dot, or leave a peak."""
        field, sky, noise_jy = self.field, self.sky, self.quadratic.total_weight**-0.5
        residual = self.quadratic.dirty_image(torch.from_numpy(self.image)).numpy()
        beam = 1 + 2 * round(self.finest)
        seen_jy = residual + beam**2 * ndimage.uniform_filter(self.image - self.smooth, beam)
        # Calibration errors make false peaks about as high as the false holes are deep.
        floor_jy = max(noise_jy, -residual.min() / self.threshold)
        tops = seen_jy > _TRIED_FROM * self.threshold * np.hypot(floor_jy, self.confusion_jy)
        tops &= seen_jy == ndimage.maximum_filter(seen_jy, beam)
        new, taken = list[Source](), [x.place for x in (*self.tried, *field.sources)]
        for row, column in sorted(np.argwhere(tops), key=lambda pixel: -seen_jy[*pixel]):
            east, north = np.add(field.offset, (sky.east_rad[column], sky.north_rad[row])).tolist()
            near = any(math.dist((east, north), x) < 2 * self.finest * sky.pixel_rad for x in taken)
            if not near and field.holds((east, north), (1 + MARGIN_PIXELS) * sky.pixel_rad):
                new.append(Source((east, north), float(seen_jy[row, column]), point=True))
        new = [each for each in new if each.flux_jy > _HIDDEN_BELOW * new[0].flux_jy]
        if not (new := new[: min(_MOST_TRIED, MOST_SOURCES - len(field.sources))]):
            return 0
        new = refitted(new, less(self._left_by(self.smooth), new), sky.pixel_rad)[0]
        self.field, self.tried = replace(field, sources=(*field.sources, *new)), self.tried + new
        return len(new)

    def _stands_out(self, point: Source, error_jy: float) -> bool:
        pixel = np.rint(self.sky.pixel_at(*np.subtract(point.place, self.field.offset))).astype(int)
        reach = _CROWDED * self.finest * self.sky.pixel_rad
        near = [x for x in _found(self.field) if 0 < math.dist(x.place, point.place) < reach]
        halo_jy = halo_of(point, self.field, self.image, self.finest)
        halo_jy += sum(abs(each.flux_jy) for each in near)
        doubt_jy = math.hypot(error_jy, self.confusion_jy[*pixel], halo_jy)
        return point.flux_jy > self.threshold * doubt_jy

    def _left_by(self, image: np.ndarray) -> Visibilities:
        """And by the sources, in the form that those are fitted to."""
        rows = self._rows()
        left = replace(rows, vis=rows.vis - observed(image, self.sky, rows))
        return self.field.about_phase_centre(left)

    def _rows(self) -> Visibilities:
        return replace(self.whole, vis=self.whole.vis - self.field.outside(self.whole))


def _resolved(point: Source, left: Visibilities) -> bool:
    """Whether a Gaussian fits better, with more flux. The prior would hold its faint wings back."""
    own = replace(left, vis=left.vis + point.visibilities(left))
    gaussian = best_fit(replace(point, point=False), own)
    better = less(own, [gaussian]).power < left.power - _RESOLVED_CHI2
    return better and gaussian.flux_jy > _RESOLVED_FLUX * point.flux_jy


def halo_of(point: Source, field: Field, image: np.ndarray, finest: float) -> float:
    """The image's excess or lack of flux right around a point, which may belong to the point."""
    pixel = field.sky.pixel_at(*np.subtract(point.place, field.offset))
    radius = np.hypot(*(np.indices(image.shape) - pixel[:, None, None])) / finest
    background = np.median(image[(radius > 2) & (radius < 3.5)])
    return abs(float(np.sum(image[radius <= 2] - background)))


def finest_detail(field: Field, rows: Visibilities) -> float:
    """That the baselines resolve, in pixels."""
    return max(1.0, coarsest_pixel(rows) / field.sky.pixel_rad)


def _without_dots(image: np.ndarray, reach: int) -> np.ndarray:
    """What a line of that many pixels to each side fits under: ridges and rings stay."""
    steps, opened = np.arange(-reach, reach + 1), []
    for angle in np.arange(8) * np.pi / 8:
        line = np.zeros((len(steps),) * 2, bool)
        line[*np.rint(reach + np.outer([np.sin(angle), np.cos(angle)], steps)).astype(int)] = True
        opened.append(ndimage.grey_opening(image, footprint=line))
    return np.max(opened, 0)


def _threshold(field: Field, rows: Visibilities) -> float:
    """In σ, from the expected number of peaks of a Gaussian field (Adler 1981)."""
    cycles = np.stack([rows.u, rows.v]) * field.sky.field_rad
    moments = cycles * rows.weight @ cycles.T / rows.weight.sum()
    peaks = max(1.0, math.sqrt(2 * np.pi * max(np.linalg.det(moments), 0)))
    return optimize.brentq(lambda z: peaks * z * math.exp(-z * z / 2) - FALSE_ALARMS, 1, 20)


def _neglected(before: Field, after: Field, rows: Visibilities) -> float:
    """The χ² of the points' moves that a model which is linear about `before` leaves out."""
    chi2, turns = 0.0, slopes(rows)[:, 1:3].imag
    for source in _found(after):
        moves = [np.subtract(source.place, each.place) for each in _found(before)]
        phase = turns @ min(moves, key=np.linalg.norm, default=np.ones(2))
        chi2 += source.flux_jy**2 * float(rows.weight @ phase**4) / 4
    return chi2


def _found(field: Field) -> list[Source]:
    return [source for source in field.sources if source.found]
