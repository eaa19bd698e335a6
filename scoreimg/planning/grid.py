"""Choose the pixel, the field and its centre."""

import math

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.field import Field
from scoreimg.planning.survey import Survey
from scoreimg.sky import ARCSEC, MAS, Sky
from scoreimg.visibilities.table import Visibilities

_COMPACT_SIZE = 64
_SIZES = (128, 192, 256, 384, 512, 768, 1024)
_HELD = 0.99  # of the flux: CLEAN leaves stray components far beyond the rest
_WORTH_CENTRING = 1.3  # times the field that a centred source would need


def coarsest_pixel(vis: Visibilities) -> float:
    """The largest pixel, in radians, that loses nothing the array resolves."""
    typical, longest = vis.baseline_quantile([0.9, 0.998])
    if typical < 100:
        raise ScoreimgError("the baselines are under 100 wavelengths; check --uv-unit")
    return float(min(1 / (4 * typical), 1 / (2 * longest)))


def choose_field(
    vis: Visibilities, found: Survey, pixel_rad: float | None, size: int | None
) -> tuple[Field, list[str]]:
    """Fill in what the user left open, and say where the grid falls short of the data."""
    coarsest = coarsest_pixel(vis)
    source, notes = found.source, []
    centre, field = (0.0, 0.0), _SIZES[0] * coarsest / 2
    if source:
        given = pixel_rad * size if pixel_rad and size else 0
        held = max(map(abs, source.centre)) < given / 4 or source.reach_from(0, 0) < given / 2
        held |= source.share_within(0.4 * given) > _HELD
        if not held and source.reach_from(0, 0) > _WORTH_CENTRING * source.reach:
            centre = source.centre
        field = 2 * source.reach_from(*centre)
    # A compact source gets a wider field, not pixels so fine that the samples disagree on them.
    wanted = max(field, _COMPACT_SIZE * coarsest / 2)
    if size is None and field <= _COMPACT_SIZE * (pixel_rad or coarsest / 2):
        size = _COMPACT_SIZE
    elif size is None:
        needed = field / (pixel_rad or coarsest)
        size = next((each for each in _SIZES if each >= needed), _SIZES[-1])
    pixel_rad = pixel_rad or _rounded(min(wanted / size, max(coarsest, field / size)))
    east, north = (round(offset / pixel_rad) * pixel_rad for offset in centre)
    target = vis.target.moved(east, north)
    sky = Sky(size, pixel_rad, target.ra_deg, target.dec_deg)

    if east or north:
        notes.append(f"The image is centred on the source, {_place(east, north)}.")
    outside = tuple(
        patch
        for patch in found.outliers
        if np.abs(np.subtract(patch.centre, (east, north))).max()
        > sky.field_rad / 2 - patch.beam_rad
    )
    notes += [
        f"Modelled {1e3 * patch.flux_jy:.3g} mJy outside the field, {_place(*patch.centre)}."
        for patch in outside
    ]
    if source and sky.field_rad < 0.6 * field:
        notes.append(
            f"The emission needs a field {field / sky.field_rad:.1f} times as wide; what lies "
            "outside corrupts the image. Raise --size or --pixel."
        )
    if pixel_rad > 1.5 * coarsest:
        notes.append(
            f"The pixel is {pixel_rad / coarsest:.1f} times too coarse for the longest baselines. "
            "Lower --pixel, or raise --size."
        )
    places = np.vstack([np.empty((0, 2)), *(patch.places - (east, north) for patch in outside)])
    fluxes = np.hstack([np.empty(0), *(patch.fluxes for patch in outside)])
    return Field(sky, target, places, fluxes), notes


def _rounded(pixel_rad: float) -> float:
    """To two digits, in mas."""
    return round(pixel_rad / MAS, 1 - math.floor(math.log10(pixel_rad / MAS))) * MAS


def _place(east: float, north: float) -> str:
    return f"{east / ARCSEC:.2f}″ East and {north / ARCSEC:.2f}″ North of the phase centre"
