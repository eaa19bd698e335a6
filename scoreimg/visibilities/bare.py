"""What tables without a header of record share: units of baseline, and repeated rows."""

import numpy as np
from scipy.constants import speed_of_light

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import Visibilities

_WAVELENGTHS = {"lambda": 1, "klambda": 1e3, "Mlambda": 1e6}


def bare_table(
    columns: list[np.ndarray], unit: str | None, frequency_hz: np.ndarray | float | None
) -> Visibilities:
    """From u, v, the visibilities and their weights, which broadcast against each other."""
    if unit is None:
        raise ScoreimgError(
            "does not give the unit of u and v; pass --uv-unit lambda, klambda or m"
        )
    if unit == "m" and frequency_hz is None:
        raise ScoreimgError("has baselines in metres, but no frequency; pass --frequency")
    try:
        spread = np.broadcast_arrays(*columns, np.nan if frequency_hz is None else frequency_hz)
    except ValueError:
        raise ScoreimgError(f"its arrays have the shapes {[c.shape for c in columns]}") from None
    u, v, vis, weight, hz = map(np.ravel, spread)
    scale = hz / speed_of_light if unit == "m" else _WAVELENGTHS[unit]
    table = Visibilities(
        u.astype(float) * scale,
        v.astype(float) * scale,
        vis.astype(complex),
        weight.astype(float),
        None if frequency_hz is None else hz.astype(float),
    )
    return _without_repeats(table.usable())


def _without_repeats(vis: Visibilities) -> Visibilities:
    """A row that repeats another, or its conjugate, is no new measurement."""
    sign = np.where(vis.u == 0, np.copysign(1, vis.v), np.sign(vis.u))
    # Adding 0 turns −0 into 0, whose bytes differ.
    keys = np.stack([sign * vis.u, sign * vis.v, vis.vis.real, sign * vis.vis.imag], 1) + 0
    first = np.unique(keys.astype(np.float32).view("V16"), return_index=True)[1]
    return vis.only(np.isin(np.arange(len(vis)), first), "repeats of another row")
