"""Find the emission in the whole primary beam, and decide which of it to image."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scoreimg.instrument.smearing import TOLERATED_LOSS, loss_across
from scoreimg.instrument.source import Source
from scoreimg.planning.clean import Patch
from scoreimg.planning.extent import grouped, patches_about, without, zoomed
from scoreimg.planning.search import Box, search
from scoreimg.planning.sources import (
    MOST_SOURCES,
    box_of,
    core_in,
    found_at,
    less,
    refitted,
    scatter_about,
)
from scoreimg.visibilities.table import Visibilities

_MOST_SEARCHES = 10
_CENTRAL_PIXELS, _CENTRAL_SHARE = 16, 0.01  # What lies this near, or this share of the reach.
_CENTRAL_SIGMAS, _HALO_SIGMAS = 5.0, 8.0
_HELD = 0.99  # of the flux: CLEAN leaves stray components far beyond the rest
_UNCUT = 0.95
_WORTH_CENTRING = 1.3  # times the field that a centred source would need
_FAINT = 0.2  # of the source's flux: brighter things are imaged with it, where the grid allows


class Scope(NamedTuple):
    """What a survey is to look at, in radians."""

    pixel: float
    """The finest that is needed."""
    reach: float
    """From the phase centre."""
    widest: float
    """The field to which neighbours may stretch the image."""
    centre: tuple[float, float] | None = None
    """Of the image, if the user chose it."""
    given: float = 0.0
    """Its width, likewise."""

    def cuts(self, source: Patch, centre: tuple[float, float]) -> bool:
        """Whether a given field about that centre leaves out much of the source."""
        return bool(self.given) and source.share_within(self.given / 2, centre) < _UNCUT

    def must_move_for(self, source: Patch) -> bool:
        return self.cuts(source, (0, 0)) and not self.cuts(source, source.centre)

    def centre_for(self, source: Patch) -> tuple[float, float]:
        """The phase centre, unless the source's own saves much of the field."""
        if self.centre:
            return self.centre
        if self.must_move_for(source):
            return source.centre
        reach = source.reach_from(0, 0)
        held = max(map(abs, source.centre)) < self.given / 4 or reach < self.given / 2
        held |= source.share_within(0.4 * self.given) > _HELD
        return source.centre if reach > _WORTH_CENTRING * source.reach and not held else (0.0, 0.0)


@dataclass(frozen=True)
class Survey:
    source: Patch | None
    """All that the field should hold; None where nothing is detected."""
    others: tuple[Source, ...] = ()
    plain: bool = True
    """Whether one CLEAN about the phase centre found everything, and its brightest is imaged."""
    least: Box | None = None
    """A field that is called for beyond what CLEAN shows."""
    core: Source | None = None

    @property
    def depth(self) -> float:
        """The signal over the noise of the best-seen emission."""
        return max([self.source.depth if self.source else 0, *(x.sigmas for x in self.others)])


def survey(vis: Visibilities, scope: Scope) -> Survey:
    near, far = _everything(vis, scope)
    fitted = {patch_of(source, scope.pixel): source for source in far}
    patches = sorted([*near, *fitted], key=lambda patch: -patch.flux_jy)
    residual = less(without(vis, near), far)
    first = _target(patches, residual, scope)

    def bright(group: Patch, patch: Patch) -> bool:
        return patch.flux_jy > _FAINT * group.flux_jy

    def wanted(group: Patch, patch: Patch) -> bool:
        """What a Gaussian fits is better off as an unknown of its own."""
        shaped = patch not in fitted or fitted[patch].shape is not None
        return shaped and bright(group, patch)

    source, rest = grouped(first, patches, wanted) if first else (None, patches)
    if first and source and not _fits(source, vis, scope):
        source, rest = grouped(first, patches)
        if scope.given and not _fits(source, vis, scope):
            source, rest = first, [patch for patch in patches if patch is not first]
    plain = not far and (not patches or rest == grouped(patches[0], patches, bright)[1])
    far, distant = [fitted[x] for x in rest if x in fitted], [x for x in rest if x not in fitted]
    left = less(without(vis, distant), far)
    if source:
        source = zoomed(left, source, scope.pixel)
        left = without(left, [source])
        plain &= not scope.must_move_for(source)
        if halo := _halo(source, residual, scope):
            source, plain = Patch.joined([source, halo]), False
    for patch in distant:
        own = replace(left, vis=left.vis + patch.visibilities(left))
        guess = Source(patch.centre, patch.flux_jy, patch.variance)
        (found,), left = refitted([guess], less(own, [guess]), scope.pixel)
        far.append(found)
    return Survey(source, tuple(far), plain)


def with_core(found: Survey, vis: Visibilities, scope: Scope) -> Survey:
    """A point that outshines the image is taken out, which may bring fainter emission to light."""
    if not found.source:
        return found
    core = core_in(
        Box(found.source.centre, found.source.reach), less(vis, found.others), scope.pixel
    )
    if not core:
        return found
    rest = survey(less(vis, [core]), scope)
    if rest.source:
        # Bright enough to stay in the field, but its depth says nothing of the rest's margins.
        patch = replace(patch_of(replace(core, flux_jy=rest.source.flux_jy), scope.pixel), depth=0)
        if _fits(both := Patch.joined([rest.source, patch]), vis, scope):
            found = replace(rest, source=both)
    return replace(found, core=core, plain=False)


def _everything(vis: Visibilities, scope: Scope) -> tuple[list[Patch], list[Source]]:
    """What CLEAN finds about the centre, and the sources that a search of the rest adds."""
    centre, far = scope.centre or (0.0, 0.0), list[Source]()
    near = patches_about(vis, centre, scope.pixel)
    left = without(vis, near)
    for _ in range(_MOST_SEARCHES):
        known = [Box(x.centre, x.reach) for x in near] + [box_of(x, scope.pixel) for x in far]
        # Once there is something to image, a lookout over all the data will find the faintest.
        peaks = search(left, scope.pixel, Box((0, 0), scope.reach), known, bool(known)).peaks
        found, left = found_at(peaks, left, scope.pixel)
        if not found:
            break
        # Their sidelobes may have passed for emission at the centre, or hidden it.
        far = [*far, *found][:MOST_SOURCES]
        left = less(vis, far)
        near = patches_about(left, centre, scope.pixel)
        far, left = refitted(far, without(left, near), scope.pixel)
        if len(far) == MOST_SOURCES:
            break
    return near, far


def _fits(group: Patch, vis: Visibilities, scope: Scope) -> bool:
    """Whether one image can hold it, with one smearing for all its pixels."""
    centre = scope.centre_for(group)
    reach = group.reach_from(*centre)
    if scope.given:
        return group.share_within(0.45 * scope.given, centre) > _HELD
    return 2 * reach <= scope.widest and loss_across(vis, centre, reach) < TOLERATED_LOSS


def _halo(source: Patch, left: Visibilities, scope: Scope) -> Patch | None:
    """Smooth emission about the source, which CLEAN leaves behind, if it is wider and matters."""
    values = left.weight * (left.vis * left.turn_to(left.target.moved(*source.centre))).real
    noise, best = math.sqrt(scatter_about(left, np.zeros(len(left)))), Source(source.centre, 0)
    for width in source.reach * 1.4 ** np.arange(-5, 6):
        envelope = np.exp(-2 * (np.pi * width * left.baseline) ** 2)
        root = math.sqrt(left.weight @ envelope**2) + 1e-300
        if (sigmas := values @ envelope / root / noise) > best.sigmas and envelope.max() > 0.1:
            best = Source(source.centre, sigmas * noise / root, width**2, sigmas=sigmas)
            seen_jy = best.flux_jy * envelope.max()
    if best.sigmas < _HALO_SIGMAS or seen_jy < _FAINT * source.flux_jy:
        return None
    outline = replace(patch_of(best, scope.pixel), depth=0)
    reach = Patch.joined([source, outline]).reach
    return outline if 1.1 * source.reach < reach < scope.widest / 2 else None


def _target(patches: list[Patch], left: Visibilities, scope: Scope) -> Patch | None:
    """The brightest at the centre, however faint; else the brightest of all, if it may be."""
    centre = scope.centre or (0.0, 0.0)
    radius = max(_CENTRAL_PIXELS * scope.pixel, _CENTRAL_SHARE * scope.reach)
    for patch in patches:
        if math.dist(patch.centre, centre) < patch.reach + radius:
            return patch
    if not patches:
        return None
    # So few beams make a low threshold safe.
    peaks = search(left, scope.pixel, Box(centre, _CENTRAL_PIXELS / 2 * scope.pixel)).peaks
    for source in found_at(peaks[:1], left, scope.pixel)[0]:
        if source.sigmas > _CENTRAL_SIGMAS:
            return patch_of(source, scope.pixel)
    return None if scope.centre else patches[0]


def patch_of(source: Source, pixel_rad: float) -> Patch:
    places = source.outline + source.place
    fluxes = np.full(len(places), source.flux_jy / len(places))
    return Patch(places, fluxes, pixel_rad, 2 * pixel_rad, max(source.sigmas, 1))
