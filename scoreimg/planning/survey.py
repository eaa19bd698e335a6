"""Find where the emission is, by CLEANing a wide field and zooming in."""

from dataclasses import dataclass, replace

import numpy as np

from scoreimg.planning.clean import Patch, detect
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities

_SIZE = 192
_NEAR = 2.0  # times the source's half-width: what lies this near belongs to it
_FAINT = 0.2  # of the source's flux: only fainter things may be left outside the field


@dataclass(frozen=True)
class Survey:
    source: Patch | None
    """All that the field should hold; None where nothing is detected."""
    outliers: tuple[Patch, ...] = ()
    """Faint, distant sources, which are cheaper to subtract than to image."""


def survey(vis: Visibilities, finest_pixel_rad: float) -> Survey:
    # A dish is nearly as wide as the shortest baselines, so this spans the primary beam.
    pixel = 3 / np.quantile(vis.baseline[vis.baseline > 0], 0.01) / _SIZE
    while not (patches := detect(vis, Sky(_SIZE, max(pixel, finest_pixel_rad)))):
        if pixel <= finest_pixel_rad:
            return Survey(None)
        pixel /= 3
    source, distant = _grouped(patches)
    source = _zoomed(_without(vis, distant), source, finest_pixel_rad)
    rest = _without(vis, [source])
    outliers = (
        _zoomed(_without(rest, distant[:n] + distant[n + 1 :]), patch, finest_pixel_rad)
        for n, patch in enumerate(distant)
    )
    return Survey(source, tuple(outliers))


def _grouped(patches: list[Patch]) -> tuple[Patch, list[Patch]]:
    source, *distant = sorted(patches, key=lambda patch: -patch.flux_jy)

    def belongs(patch: Patch) -> bool:
        near = patch.reach_from(*source.centre) < _NEAR * source.reach + 2 * patch.reach
        return near or patch.flux_jy > _FAINT * source.flux_jy

    while joining := [patch for patch in distant if belongs(patch)]:
        distant = [patch for patch in distant if patch not in joining]
        source = Patch.joined([source, *joining])
    return source, distant


def _zoomed(vis: Visibilities, patch: Patch, finest_pixel_rad: float) -> Patch:
    """Look again with finer pixels, for as long as they gain much."""
    while (pixel := max(2.5 * patch.reach / _SIZE, finest_pixel_rad)) < patch.pixel_rad / 1.5:
        found = detect(vis, Sky(_SIZE, pixel), patch.centre)
        found = [
            each for each in found if each.reach_from(*patch.centre) - each.reach < patch.reach
        ]
        # What finer pixels resolve out is still there.
        if sum(each.flux_jy for each in found) < 0.7 * patch.flux_jy:
            break
        patch = Patch.joined(found)
    return patch


def _without(vis: Visibilities, patches: list[Patch]) -> Visibilities:
    return replace(vis, vis=vis.vis - sum(patch.visibilities(vis) for patch in patches))
