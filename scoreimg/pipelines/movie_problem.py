"""From visibilities and options to the posterior that a movie samples."""

import logging
import math

import numpy as np
import torch

from scoreimg.errors import ScoreimgError
from scoreimg.options.movie import MovieOptions
from scoreimg.runtime.hardware import best_device
from scoreimg.runtime.memory import check_memory
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.target import SAME_PLACE_RAD
from scoreimg.vlbi.closures import form_closures
from scoreimg.vlbi.field import FieldPrior
from scoreimg.vlbi.layout import choose_frame_s, choose_sky, lay_out
from scoreimg.vlbi.model import Problem
from scoreimg.vlbi.scans import DAY_S, average_scans, columns, windows, without_intra_site
from scoreimg.vlbi.scattering import deblur
from scoreimg.vlbi.spectrum import SpectrumPrior
from scoreimg.vlbi.transforms import DirectTransform, GriddedTransform

log = logging.getLogger(__name__)

_LARGEST_DIRECT = 2**24
"""Visibilities × pixels a side, beyond which the direct transform's tables outgrow 256 MB."""
_BYTES_A_SAMPLE_PIXEL = 11


def pose(
    vis: Visibilities, options: MovieOptions, widening: float = 1.0
) -> tuple[Problem, MovieOptions]:
    """The problem, and the options with every default that the data decide filled in."""
    if np.ptp(vis.aims[0].real) + np.ptp(vis.aims[0].imag) > math.degrees(SAME_PLACE_RAD):
        raise ScoreimgError("a movie is of one pointing; choose it with --field")
    frame_s = options.frame or choose_frame_s(vis)
    vis = _detections(vis, options, frame_s)
    closures = form_closures(vis, options.floor)
    time_mjd, frequency_hz, _ = columns(vis)
    sky = choose_sky(without_intra_site(vis), options.pixel, options.size, widening)
    band = windows(frequency_hz, options.band_width)
    planes = options.samples * (np.ptp(time_mjd) * DAY_S / frame_s + 1) * (band.max() + 1)
    remedy = "choose a longer --frame, a smaller --size or fewer --samples"
    check_memory(_BYTES_A_SAMPLE_PIXEL * planes * sky.size**2, remedy)
    layout = lay_out(vis, sky, frame_s, band)
    span = math.log(layout.frequency_hz[-1] / layout.frequency_hz[0])
    deviation = options.band_deviation or min(max(span, 0.01), 1.0)
    prior = FieldPrior(
        size=sky.size,
        frames=len(layout.mjd),
        bands=len(layout.frequency_hz),
        space=SpectrumPrior(
            options.space_fluctuations, options.space_slope, options.space_flexibility
        ),
        time=SpectrumPrior(options.time_fluctuations, options.time_slope, options.time_flexibility),
        zero_mode=options.zero_mode,
        band_deviation=deviation,
    )
    transform = options.transform
    if transform == "auto":
        transform = "direct" if len(vis) * sky.size <= _LARGEST_DIRECT else "nufft"
    decided = {
        "pixel": sky.pixel_rad,
        "size": sky.size,
        "frame": frame_s,
        "band_deviation": deviation,
        "transform": transform,
        "ring_reach": options.ring_reach or 2 * layout.resolution_rad,
    }
    kind = DirectTransform if transform == "direct" else GriddedTransform
    like = torch.empty(0, dtype=torch.float32, device=best_device())
    return Problem(closures, layout, prior, kind, like), options.model_copy(update=decided)


def averaged(vis: Visibilities, options: MovieOptions, frame_s: float = math.inf) -> Visibilities:
    vis = vis if options.intra_site else without_intra_site(vis)
    return average_scans(vis, min(options.average, frame_s))


def _detections(vis: Visibilities, options: MovieOptions, frame_s: float) -> Visibilities:
    """The averaged visibilities strong enough for Gaussian errors on their logarithms."""
    vis = vis.usable()
    if not vis.baseline.any():
        raise ScoreimgError("no closure can be formed: every baseline has zero length")
    if not len(vis := vis.of_the_sky()):
        raise ScoreimgError("no closure can be formed: every visibility is zero")
    for note in vis.notes:
        log.info(note)
    vis = averaged(vis, options, frame_s)
    if options.scattering:
        vis = deblur(vis, options.refractive_noise)
    vis = vis[np.abs(vis.vis) * np.sqrt(vis.weight) > options.min_snr]
    if not len(vis):
        raise ScoreimgError(
            f"no closure can be formed: no averaged visibility exceeds {options.min_snr:g}σ; "
            "check the weights, or lower --min-snr"
        )
    return vis
