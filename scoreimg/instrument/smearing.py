"""What a place far from the phase centre loses to averaging and to the sky's curvature."""

import numpy as np

from scoreimg.visibilities.table import Visibilities, fringe

type Offset = np.ndarray | float
"""From the phase centre that the correlator used: for all rows, or for each."""

_EARTH_RAD_S = 7.292115e-5
TOLERATED_LOSS = 0.02
_LEAST = 0.01  # Data are divided by the share that is kept.


def response(rows: Visibilities, east: Offset, north: Offset) -> np.ndarray | float:
    """What multiplies a point's visibilities, beyond its flat sky's fringe and the beam."""
    if not (np.any(east) or np.any(north)):
        return 1.0
    kept = _unsmeared(rows, east, north)
    if rows.w is None:
        return kept
    return kept * fringe(-(east**2 + north**2) / 2 * rows.w)


def loss_across(rows: Visibilities, centre: tuple[float, float], half_width: float) -> float:
    """The most that a point's flux is off at the edge of an image that is right at its centre."""
    middle = np.conj(response(rows, *centre)) * rows.weight
    places = centre + half_width * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
    own, *seen = (np.sum(middle * response(rows, *place)).real for place in places)
    return float(np.abs(np.divide(seen, own) - 1).max())


def _unsmeared(rows: Visibilities, east: Offset, north: Offset) -> np.ndarray | float:
    """The mean of its fringe across each row's channel and integration, over that at the middle."""
    if not np.any(list(rows.resolutions.values())):
        return 1.0
    windows = sorted(rows.resolutions)
    table = np.array([rows.resolutions[each] for each in windows], np.float32)
    place = np.searchsorted(windows[:-1], rows.windows)
    channel_hz, seconds = table.T[:, place] * (np.take(windows, place) == rows.windows)
    kept = np.ones(len(rows))
    if rows.frequency_hz is not None:
        cycles = (rows.u * east + rows.v * north) / rows.frequency_hz
        kept *= np.sinc(cycles.astype(np.float32) * channel_hz)
    if rows.w is not None:
        dec = np.radians(rows.target.dec_deg)
        # u and v change at these rates with the hour angle.
        du, dv = rows.w * np.cos(dec) - rows.v * np.sin(dec), rows.u * np.sin(dec)
        kept *= np.sinc((_EARTH_RAD_S * (du * east + dv * north)).astype(np.float32) * seconds)
    return np.copysign(np.maximum(np.abs(kept), _LEAST), kept)
