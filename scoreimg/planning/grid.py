"""Choose the pixel, the field and its centre."""

import math
from dataclasses import replace

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.instrument.field import Field
from scoreimg.instrument.smearing import TOLERATED_LOSS, loss_across
from scoreimg.options.imaging import WIDEST_PIXEL_RAD, PlanOptions
from scoreimg.planning.search import Box
from scoreimg.planning.sources import points_at
from scoreimg.planning.survey import Scope, Survey
from scoreimg.runtime.memory import check_memory
from scoreimg.sky import MAS, Sky, shown_angle, shown_place
from scoreimg.visibilities.table import Visibilities

_COMPACT_SIZE = 64
_SIZES = (128, 192, 256, 384, 512, 768, 1024)
_WIDEST_FOR_NEIGHBOURS = 512  # pixels
_FOUND = 0.9  # of a source's flux, by CLEAN
_MOST_COARSENING = 8
_MOST_W_LOSS = 0.1
_VLBI_WAVELENGTHS = 1e8
_BYTES_A_MOSAIC_PIXEL = 10_000


def coarsest_pixel(vis: Visibilities) -> float:
    """The largest pixel, in radians, that loses nothing the array resolves."""
    typical, longest = vis.baseline_quantile([0.9, 0.998])
    if typical < 100:
        raise ScoreimgError("the baselines are under 100 wavelengths; check --uv-unit")
    return float(min(1 / (4 * typical), 1 / (2 * longest)))


def scope_of(vis: Visibilities, beam: PrimaryBeam, options: PlanOptions) -> Scope:
    pixel = coarsest_pixel(vis)
    if not options.pixel and pixel > WIDEST_PIXEL_RAD:
        raise ScoreimgError(
            f"the baselines are so short that pixels would be {shown_angle(pixel)} wide, where "
            "the sky is not flat; scoreimg takes pixels of up to an arcminute"
        )
    reach = beam.reach(vis)
    for place in (options.centre or (0, 0), *options.point):
        if math.hypot(*place) > reach:
            raise ScoreimgError(
                f"{shown_place(*place)} is beyond the {shown_angle(reach)} that these data show"
            )
    widest = (options.size or _WIDEST_FOR_NEIGHBOURS) * (options.pixel or pixel)
    given = (options.size or 0) * (options.pixel or 0)
    return Scope(pixel, reach, widest, options.centre, given)


def choose_field(
    vis: Visibilities, found: Survey, scope: Scope, options: PlanOptions
) -> tuple[Field, list[str]]:
    """Fill in what the user left open, and say where the grid falls short of the data."""
    coarsest, pixel_rad, size = scope.pixel, options.pixel, options.size
    source, notes = found.source, []
    centre, field = options.centre or (0.0, 0.0), _SIZES[0] * coarsest / 2
    if source:
        centre = scope.centre_for(source)
        field = 2 * source.reach_from(*centre)
    if found.least:
        centre, field = options.centre or found.least.centre, 2 * found.least.half_width
    if options.total_flux:
        flux_jy, error_jy = options.total_flux
        if flux_jy - 3 * error_jy > (source.flux_jy / _FOUND if source else 0):
            # What the baselines miss is at least as wide as their coarsest fringe.
            hidden = 1.5 / vis.baseline_quantile([1e-3])[0]
            field = max(field, min(hidden, _WIDEST_FOR_NEIGHBOURS * coarsest))
    # A compact source gets a wider field, not pixels so fine that the samples disagree on them.
    wanted = max(field, _COMPACT_SIZE * coarsest / 2)
    if size is None and field <= _COMPACT_SIZE * (pixel_rad or coarsest / 2):
        size = _COMPACT_SIZE
    elif size is None:
        needed = field / (pixel_rad or coarsest)
        size = next((each for each in _SIZES if each >= needed), _SIZES[-1])
    pixel_rad = pixel_rad or _rounded(min(wanted / size, max(coarsest, field / size)))
    if pixel_rad > _MOST_COARSENING * coarsest and not (options.pixel or options.size):
        raise ScoreimgError(_too_wide(vis, field, coarsest))
    # A mosaic's grid does not depend on which pointing comes first.
    rounded = (round(offset / pixel_rad) * pixel_rad for offset in centre)
    east, north = options.centre or (centre if vis.in_mosaic else rounded)
    target = vis.target.moved(east, north)
    sky = Sky(size, pixel_rad, target.ra_deg, target.dec_deg)
    chosen = Field(sky, target, (east, north))

    if (east or north) and source and not options.centre:
        notes.append(f"The image is centred on the source, {shown_place(east, north)}.")
    if source and (sky.field_rad < 0.6 * field or scope.cuts(source, (east, north))):
        times = max(1.1, field / sky.field_rad)
        notes.append(
            f"The emission needs a field {times:.1f} times as wide; what lies "
            "outside corrupts the image. Raise --size or --pixel."
        )
    middle, reach = (east, north), sky.field_rad / 2
    if vis.beams and vis.in_mosaic:  # Each pointing is right at its own centre.
        middle, reach = (0.0, 0.0), min(reach, min(x.fwhm_rad for x in vis.beams.terms) / 2)
    _check_flat(
        vis, middle, min(reach, source.reach_from(*middle)) if source else reach * vis.in_mosaic
    )
    if (loss := loss_across(vis, middle, reach)) > TOLERATED_LOSS:
        notes.append(
            "Smearing and the sky's curvature are allowed for at the image's centre. At its edge, "
            f"a point's peak is off by up to {loss:.0%}."
        )
    if pixel_rad > 1.5 * coarsest:
        notes.append(
            f"The pixel is {pixel_rad / coarsest:.1f} times too coarse for the longest baselines. "
            "Lower --pixel, or raise --size."
        )
    outside = tuple(x for x in found.others if not chosen.holds(x.place, x.radius_rad / 2))
    points = points_at(options.point, vis, outside, coarsest)
    core = found.core
    if core and all(math.dist(core.place, x.place) > coarsest for x in points):
        points.append(core)
    return replace(chosen, sources=(*outside, *points)), notes


def mosaic_field(
    vis: Visibilities, beam: PrimaryBeam, scope: Scope, options: PlanOptions
) -> tuple[Field, list[str]]:
    """It holds all the pointings."""
    whole = Survey(None, least=Box(beam.pointing, beam.mosaic_half_width))
    field, notes = choose_field(vis, whole, scope, options)
    check_memory(_BYTES_A_MOSAIC_PIXEL * field.sky.size**2, "choose a smaller --size")
    return field, notes


def _check_flat(vis: Visibilities, centre: tuple[float, float], reach: float) -> None:
    if (loss := loss_across(replace(vis, resolutions={}), centre, reach)) > _MOST_W_LOSS:
        raise ScoreimgError(
            f"the w term takes {loss:.0%} of a point's peak {shown_angle(reach)} from the centre, "
            "where emission may lie, and the image is flat; choose a smaller field with --size "
            "and --pixel, or shorter baselines with --uv-range"
        )


def _too_wide(vis: Visibilities, field_rad: float, pixel_rad: float) -> str:
    fault = (
        f"the emission is spread over {shown_angle(field_rad)}, far more than {_SIZES[-1]} pixels "
        f"of {shown_angle(pixel_rad)} can hold"
    )
    if vis.baseline.max() > _VLBI_WAVELENGTHS:
        return (
            f"{fault}, as it is when VLBI phases are not calibrated; imaging from closures needs "
            "stations, times, a bright source, and no --gains off"
        )
    return f"{fault}; leave out the longest baselines with --uv-range, or give --pixel"


def _rounded(pixel_rad: float) -> float:
    """To two digits, in mas."""
    return round(pixel_rad / MAS, 1 - math.floor(math.log10(pixel_rad / MAS))) * MAS
