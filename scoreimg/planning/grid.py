"""Choose the pixel and the field."""

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.planning.survey import emission_reach
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities

_SIZES = (128, 192, 256, 384, 512, 768, 1024)
_MARGIN = 1.25
_MOST_OVERSAMPLING = 5


def coarsest_pixel(vis: Visibilities) -> float:
    """The largest pixel, in radians, that loses nothing the array resolves."""
    typical, longest = np.quantile(
        vis.baseline, [0.9, 0.998], weights=vis.weight, method="inverted_cdf"
    )
    if typical == 0:
        raise ScoreimgError("the baselines have no length; u and v must be in wavelengths")
    return float(min(1 / (4 * typical), 1 / (2 * longest)))


def choose_grid(
    vis: Visibilities, pixel_rad: float | None, size: int | None
) -> tuple[Sky, list[str]]:
    """Fill in what the user left open, and say where the grid falls short of the data."""
    coarsest = coarsest_pixel(vis)
    reach = emission_reach(vis, coarsest)
    field = 2 * _MARGIN * reach if reach else _SIZES[0] * coarsest / 2
    if size is None:
        needed = field / (pixel_rad or coarsest)
        size = next((each for each in _SIZES if each >= needed), _SIZES[-1])
    if pixel_rad is None:
        pixel_rad = max(field / size, coarsest / _MOST_OVERSAMPLING)
    sky = Sky(size, pixel_rad, vis.target.ra_deg, vis.target.dec_deg)
    notes = []
    if sky.field_rad < 1.6 * reach:
        notes.append(
            f"Emission is detected {2 * reach / sky.field_rad:.1f} times as far out as the field "
            "reaches, and corrupts the image. Raise --size or --pixel."
        )
    if pixel_rad > 1.5 * coarsest:
        notes.append(
            f"The pixel is {pixel_rad / coarsest:.1f} times too coarse for the longest baselines. "
            "Lower --pixel, or raise --size."
        )
    return sky, notes
