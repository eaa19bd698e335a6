"""Bring frequencies to the kinematic local standard of rest."""

import warnings
from functools import lru_cache

import numpy as np
from astropy import units
from astropy.coordinates import ICRS, EarthLocation, SkyCoord, SpectralCoord
from astropy.time import Time
from astropy.utils import iers

from scoreimg.visibilities.table import Spectral, Visibilities
from scoreimg.visibilities.target import Target

_MOVING = ("TOPOCENT", "GEOCENTR", "BARYCENT")
_KNOTS = np.linspace(0, 1, 97)  # in a day


def frame_of(spectral: Spectral, rows: Visibilities) -> str:
    """That which `doppler` leads to; blank where it is unknown."""
    stated = spectral.frame or "TOPOCENT"
    if stated not in _MOVING:
        return stated
    timed = rows.target.located and rows.time_mjd is not None and rows.time_mjd.all()
    return "LSRK" if timed else spectral.frame


def doppler(spectral: Spectral, rows: Visibilities) -> np.ndarray:
    """What multiplies the stored frequency of each of one window's rows."""
    stated, factors = spectral.frame or "TOPOCENT", np.full(len(rows), spectral.scale)
    if stated in _MOVING and frame_of(spectral, rows) == "LSRK":
        assert rows.time_mjd is not None
        days, hours = np.divmod(rows.time_mjd, 1)
        on_earth = stated == "TOPOCENT" and 6.3e6 < np.linalg.norm(spectral.site_m) < 6.4e6
        site_m = spectral.site_m if on_earth else (0.0, 0.0, 0.0)
        for day in np.unique(days).tolist():
            knots = _through_a_day(rows.target, day, None if stated == "BARYCENT" else site_m)
            factors[days == day] *= np.interp(hours[days == day], _KNOTS, knots)
    return factors


@lru_cache(64)
def _through_a_day(target: Target, day: float, site_m: tuple[float, ...] | None) -> np.ndarray:
    """With no site, from the barycentre."""
    still = {"v_x": 0 * _KNOTS * units.m / units.s}
    still["v_y"] = still["v_z"] = still["v_x"]
    cartesian = {"representation_type": "cartesian", "differential_type": "cartesian"}
    far = SkyCoord(target.ra_deg, target.dec_deg, 1e6, unit=("deg", "deg", "pc")).cartesian
    # The Earth's orientation need not be known to a second, so no table is fetched for it.
    with (
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        warnings.catch_warnings(action="ignore"),
    ):
        observer = ICRS(*np.zeros((3, len(_KNOTS))) * units.m, **still, **cartesian)
        if site_m:
            times = Time(day + _KNOTS, format="mjd")
            observer = SkyCoord(EarthLocation.from_geocentric(*site_m, "m").get_gcrs(times))
        source = ICRS(*np.outer(far.xyz, 1 + 0 * _KNOTS), **still, **cartesian)
        seen = SpectralCoord(1 + 0 * _KNOTS, "Hz", observer=observer, target=source)
        return seen.with_observer_stationary_relative_to("lsrk").value
