"""Bring frequencies to the kinematic local standard of rest."""

import warnings
from functools import lru_cache

import numpy as np
from astropy import constants, units
from astropy.coordinates import (
    ICRS,
    LSRK,
    CartesianDifferential,
    CartesianRepresentation,
    EarthLocation,
    SkyCoord,
)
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
    rest = CartesianRepresentation(np.zeros((3, len(_KNOTS))) * units.m)
    observer = ICRS(rest.with_differentials(CartesianDifferential(rest.xyz / units.s)))
    # The Earth's orientation need not be known to a second, so no table is fetched for it.
    with (
        iers.conf.set_temp("auto_download", False),
        iers.conf.set_temp("auto_max_age", None),
        warnings.catch_warnings(action="ignore"),
    ):
        if site_m:
            site = EarthLocation.from_geocentric(*site_m, "m")
            observer = site.get_gcrs(Time(day + _KNOTS, format="mjd"))
        motion = observer.transform_to(ICRS()).transform_to(LSRK()).velocity.d_xyz
    towards = SkyCoord(target.ra_deg, target.dec_deg, unit="deg").cartesian.xyz
    return 1 - (towards @ motion / constants.c).to_value("")
