"""One grid for all the channels of a line."""

import numpy as np

from scoreimg.instrument.beam import PrimaryBeam
from scoreimg.instrument.field import Field
from scoreimg.lines.likelihood import Channels
from scoreimg.options.imaging import PlanOptions
from scoreimg.planning.clean import Patch
from scoreimg.planning.grid import choose_field, mosaic_field, scope_of
from scoreimg.planning.observation import PREVIEW_ROWS
from scoreimg.planning.survey import Survey, patch_of, survey

_PARTS = 3
_SURE = 10.0  # σ: fainter sources far from the rest do not widen the field


def field_of(
    channels: Channels, beam: PrimaryBeam, options: PlanOptions
) -> tuple[Field, list[str]]:
    """It holds what the blue, middle and red parts show, and any continuum that is absorbed."""
    planes = channels.planes
    chosen = np.flatnonzero(channels.line if channels.line.any() else planes.weight).tolist()
    parts = [channels.summed(x) for x in np.array_split(chosen, min(_PARTS, len(chosen)))]
    if any(map(channels.absorbed, chosen)):
        vis, weight = planes.column(chosen[0])
        parts.append(planes.rows(chosen[0], planes.continuum - vis, weight))
    parts = [rows[:: 1 + len(rows) // PREVIEW_ROWS] for rows in parts]
    rows, scope = parts[0], scope_of(parts[0], beam, options)
    if rows.in_mosaic:
        return mosaic_field(rows, beam, scope, options)
    if options.size and options.pixel and options.centre:
        return choose_field(rows, Survey(None), scope, options)
    found = [survey(each, scope) for each in parts]
    patches = [x.source for x in found if x.source]
    patches += [patch_of(x, scope.pixel) for each in found for x in each.others if x.sigmas > _SURE]
    return choose_field(rows, Survey(Patch.joined(patches) if patches else None), scope, options)
