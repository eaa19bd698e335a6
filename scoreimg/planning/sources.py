"""Fit the sources that lie beside the image. All rows here are about the data's phase centre."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from scoreimg.instrument.source import UNKNOWNS, Source, slopes, widths
from scoreimg.planning.extent import grouped, patches_about, zoomed
from scoreimg.planning.search import Box, Peak, Search, search
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.retouching import retouched
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities, rows_over
from scoreimg.visibilities.transform import ROUGH, back_project

MOST_SOURCES = 50
_NEWTON_STEPS = 12
_SIZES, _RETOUCHES = (32, 256), 4
_UNEXPLAINED, _NOISE_SIGMAS = 0.15, 5.0
_OUTSHINES, _FEWEST_ROWS = 0.6, 20  # of the power of the longest baselines; and their number
_CORE_SIGMAS = 100.0  # Fainter points do not hinder planning, and are found after it.
_CORE_WITH_WINGS = 1.25  # A Gaussian that holds so much more flux is a resolved source.
_SURROUNDINGS = 6  # times a source's radius


def box_of(source: Source, pixel_rad: float) -> Box:
    return Box(source.place, source.radius_rad + 3 * pixel_rad)


def found_at(
    peaks: Sequence[Peak], left: Visibilities, pixel_rad: float
) -> tuple[list[Source], Visibilities]:
    """The sources behind those peaks that outlast the stronger ones, and what they leave."""
    sources: list[Source] = []
    for guess, floor in peaks:
        sigmas = matched(guess, replace(left, w=None, resolutions={}))[1]
        taken = _covered(guess.place, sources, pixel_rad)
        if sigmas > max(floor, peaks[0].source.sigmas / 2) and not taken:
            source = _fitted(replace(guess, place=_true_place(guess.place, left)), left, pixel_rad)
            sources.append(source)
            left = less(left, [source])
    return sources, left


def refitted(
    sources: Sequence[Source], left: Visibilities, pixel_rad: float
) -> tuple[list[Source], Visibilities]:
    """Each in turn, given what all of them leave of the data; and what they then leave."""
    fitted = []
    for source in sources:
        own = replace(left, vis=left.vis + source.visibilities(left))
        fitted.append(_fitted(source, own, pixel_rad))
        left = less(own, fitted[-1:])
    return fitted, left


def refitted_to(
    rows: Visibilities, sources: Sequence[Source], pixel_rad: float
) -> tuple[Source, ...]:
    """`refitted`, given data that hold nothing else."""
    return tuple(refitted(sources, less(rows, sources), pixel_rad)[0])


def less(rows: Visibilities, sources: Sequence[Source]) -> Visibilities:
    return replace(rows, vis=rows.vis - sum(source.visibilities(rows) for source in sources))


def points_at(
    places: Sequence[tuple[float, float]],
    rows: Visibilities,
    known: Sequence[Source],
    pixel_rad: float,
) -> list[Source]:
    """Those that no `known` source covers. One that outshines all else starts with its flux."""
    if not places:
        return []
    long, points = _longest(rows), []
    for place in places:
        if not _covered(place, known, pixel_rad / 3):
            point = Source(place, 0, point=True, fixed=True)
            flux_jy, sigmas = matched(point, long)
            bright = sigmas**2 > _OUTSHINES * long.power
            points.append(replace(point, flux_jy=flux_jy, sigmas=sigmas) if bright else point)
    return points


def core_in(area: Box, rows: Visibilities, pixel_rad: float) -> Source | None:
    """A point that outshines all else on the longest baselines."""
    long = _longest(rows)
    if len(long) < _FEWEST_ROWS:
        return None
    sky = Sky(2 * math.ceil(min(area.half_width / pixel_rad, _SIZES[1] * 4)), pixel_rad)
    centred = long.centred_on(long.target.moved(*area.centre))
    dirty = back_project(long.weight * centred.vis, sky, long.u, long.v, ROUGH) / long.weight.sum()
    row, column = np.unravel_index(dirty.argmax(), dirty.shape)
    east, north = np.add(area.centre, (sky.east_rad[column], sky.north_rad[row])).tolist()
    if dirty.max() ** 2 * long.weight.sum() < _OUTSHINES * long.power / 10:
        return None
    core = _fitted(Source((east, north), float(dirty.max()), point=True), long, pixel_rad)
    outshines = less(long, [core]).power < (1 - _OUTSHINES) * long.power
    if not outshines or matched(core, long)[1] < _CORE_SIGMAS:
        return None
    gaussian = best_fit(replace(core, point=False), long)
    return core if gaussian.flux_jy < _CORE_WITH_WINGS * core.flux_jy else None


def _longest(rows: Visibilities) -> Visibilities:
    return rows[rows.baseline >= rows.baseline_quantile([0.7])[0]]


def matched(source: Source, rows: Visibilities) -> tuple[float, float]:
    """The flux of its Gaussian that fits best, and that over the error which the weights say."""
    unit = source.envelope(rows)
    pull, power = np.vdot(unit, rows.weight * rows.vis).real, replace(rows, vis=unit).power
    return float(pull / power), float(pull / math.sqrt(power))


def _covered(place: tuple[float, float], sources: Sequence[Source], pixel_rad: float) -> bool:
    boxes = (box_of(source, pixel_rad) for source in sources)
    return any(math.dist(place, centre) < half_width for centre, half_width in boxes)


def _true_place(apparent: tuple[float, float], rows: Visibilities) -> tuple[float, float]:
    """A flat image shifts a distant source by the part of w that goes with u and v."""
    if rows.w is None:
        return apparent
    root = np.sqrt(rows.weight)
    tilt = np.linalg.lstsq(np.stack([root * rows.u, root * rows.v], 1), root * rows.w)[0]
    east, north = apparent + tilt * math.hypot(*apparent) ** 2 / 2
    return float(east), float(north)


def _fitted(source: Source, rows: Visibilities, pixel_rad: float) -> Source:
    if source.fixed:
        source = replace(source, flux_jy=matched(source, rows)[0])
    elif source.point:
        source = best_fit(source, rows)
    elif source.shape is None:
        source = _shaped_if_better(best_fit(source, rows), rows, pixel_rad)
    else:
        source = _retouched(source, rows, 1)
    model = source.visibilities(rows)
    sigmas = math.sqrt(replace(rows, vis=model).power / scatter_about(rows, model))
    return replace(source, sigmas=sigmas)


def _shaped_if_better(gaussian: Source, rows: Visibilities, pixel_rad: float) -> Source:
    """If the Gaussian's misfit stands out, and a shape explains nearly all of it.

    Of a misfit by calibration errors it leaves about a third, and would lock the rest in.
    """
    box = box_of(gaussian, pixel_rad)
    around = Box(box.centre, _SURROUNDINGS * box.half_width)

    def misfit(source: Source) -> Search:
        finest = max(pixel_rad, around.half_width / _SIZES[1])
        return search(less(rows, [source]), finest, around, [box])

    if not (before := misfit(gaussian)).stands_out:
        return gaussian
    shaped = _shaped(gaussian, rows, pixel_rad)
    noise = _NOISE_SIGMAS * math.sqrt(scatter_about(rows, shaped.visibilities(rows)))
    most = min(max(_UNEXPLAINED * before.inside, noise), before.inside)
    return shaped if misfit(shaped).inside < most else gaussian


def best_fit(source: Source, rows: Visibilities) -> Source:
    """By Newton's method, from `source`."""
    terms, model = slopes(rows), source.visibilities(rows)
    chi2 = replace(rows, vis=rows.vis - model).power
    for _ in range(_NEWTON_STEPS):
        depth, variance = rows.weight * np.abs(model) ** 2, scatter_about(rows, model)
        units = widths(depth, terms)
        curvature = np.outer(units, units) * (terms.conj().T * depth @ terms).real
        pull = units * (rows.weight * model.conj() * (rows.vis - model) @ terms.conj()).real
        damped = curvature + variance * np.eye(UNKNOWNS)
        step = np.linalg.solve(damped, pull)
        # It may shrink to a point, and no further.
        if source.point or source.variance + units[3] * step[3] < 0:
            step[3] = -source.variance / units[3]
            pull = pull - curvature[3] * step[3]
            step[:3] = np.linalg.solve(damped[:3, :3], pull[:3])
        for length in 0.5 ** np.arange(6):
            tried = source.changed(length * units * step)
            values = tried.visibilities(rows)
            if (lower := replace(rows, vis=rows.vis - values).power) < chi2:
                break
        else:
            break
        source, model, gained, chi2 = tried, values, chi2 - lower, lower
        if gained < 0.1 * variance:
            break
    return source


def _shaped(source: Source, rows: Visibilities, finest_rad: float) -> Source:
    """From CLEAN's components, where it finds any there."""
    patches = patches_about(rows, source.place, finest_rad)
    box = box_of(source, finest_rad)
    here = [x for x in patches if math.dist(x.centre, box.centre) < x.reach + box.half_width]
    if not here:
        return source
    patch = zoomed(rows, grouped(max(here, key=lambda x: x.flux_jy), patches)[0], finest_rad)
    size = int(np.clip(16 * math.ceil(patch.reach / finest_rad / 8), *_SIZES))
    sky = Sky(size, max(finest_rad, 2 * patch.reach / size))
    pixels = np.rint(sky.pixel_at(*(patch.places - patch.centre).T)).astype(int).clip(0, size - 1)
    image = np.zeros((size, size))
    np.add.at(image, tuple(pixels), patch.fluxes)
    image = ndimage.gaussian_filter(image, max(0.7, patch.beam_rad / sky.pixel_rad / 2))
    # Pixels too coarse for the longest baselines are blurred, so that they say nothing there.
    blur = (0.7 * sky.pixel_rad) ** 2 * (sky.pixel_rad > finest_rad)
    place = _true_place(patch.centre, rows)
    start = Source(place, image.sum(), blur, image / image.sum(), sky.pixel_rad)
    return _retouched(start, rows, _RETOUCHES)


def _retouched(source: Source, rows: Visibilities, times: int) -> Source:
    assert source.shape is not None
    envelope, variance = source.envelope(rows), scatter_about(rows, source.visibilities(rows))
    seen = np.abs(envelope) > 1e-3
    own = rows_over(replace(rows, weight=rows.weight / variance, beams=None)[seen], envelope[seen])
    image = source.flux_jy * source.shape
    quadratic = Quadratic.of([own], Sky(len(image), source.pixel_rad))
    for _ in range(times):
        image = retouched(image, quadratic)
    return replace(source, flux_jy=float(image.sum()), shape=image / image.sum())


def scatter_about(rows: Visibilities, model: np.ndarray) -> float:
    """The robust variance of what the model leaves, over what the weights say."""
    chi2 = rows.weight * np.abs(rows.vis - model) ** 2
    return float(np.median(chi2[:: 1 + len(chi2) // 20_000])) / (2 * math.log(2)) + 1e-300
