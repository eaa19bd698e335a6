"""Whether emission runs off a field. CLEAN misses what is crowded and smooth; a draft does not."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.instrument.field import Field
from scoreimg.planning.search import Box
from scoreimg.planning.sources import scatter_about
from scoreimg.planning.survey import Scope, Survey
from scoreimg.posterior.drafts import drafts
from scoreimg.posterior.quadratic import Quadratic, cycles_of
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.priors.prior import LearnedPrior
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import observed

_SEEN_WHOLE = 100.0  # From this depth on, CLEAN shows all that matters to the field.
_GROWTH, _WIDEST_BEAMS = 1.4, 1.3
_SIZE, _FEWEST_ROWS = 64, 500  # Fine detail says nothing of the rim.
_RIM = 16  # The rim is this many times narrower than the field.
_BRIGHT, _SIGNIFICANT_CHI2 = 0.1, 35.0


def widened(found: Survey, field: Field, beam: PrimaryBeam, scope: Scope) -> Survey | None:
    """With the next field to try, grown towards the middle of the beam; None if none is."""
    if not found.source or found.source.depth > _SEEN_WHOLE:
        return None
    former = max(field.sky.field_rad / 2, found.least.half_width if found.least else 0)
    half_width = min(_GROWTH * former, _WIDEST_BEAMS * beam.fwhm_rad / 2, scope.widest / 2)
    if half_width < 1.1 * former or half_width > scope.reach:
        return None
    room = (half_width - former) * (2 * half_width > beam.fwhm_rad / 2)
    east, north = field.offset + np.subtract(beam.pointing, field.offset).clip(-room, room)
    return replace(found, least=Box((float(east), float(north)), half_width), plain=False)


def overflows(rows: Visibilities, sky: Sky, prior: LearnedPrior) -> bool:
    """Whether a draft's rim is bright, beside its peak and for the data.

    `rows` measure the image's transform, and their weights may be off by any factor.
    """
    coarse = replace(sky, size=_SIZE, pixel_rad=sky.field_rad / _SIZE)
    seen = cycles_of(rows, sky) < _SIZE / 3
    if sky.size > _SIZE and seen.sum() > _FEWEST_ROWS:
        rows, sky = rows[seen], coarse
    model = np.zeros(len(rows))
    for _ in range(2):
        rows = replace(rows, weight=rows.weight / scatter_about(rows, model))
        quadratic = Quadratic.of([rows], sky)
        estimate = ridge_estimate(quadratic)
        model = observed(estimate.image, sky, rows)
    image, width = drafts(quadratic, estimate.peak, prior, range(1))[0], sky.size // _RIM
    rim = np.pad(np.zeros((sky.size - 2 * width,) * 2), width, constant_values=1)
    smooth, edge = ndimage.gaussian_filter(image, width / 2), torch.from_numpy(rim * image)
    chi2 = float((edge * quadratic.hessian(edge)).sum())
    return bool((rim * smooth).max() > _BRIGHT * smooth.max() and chi2 > _SIGNIFICANT_CHI2)
