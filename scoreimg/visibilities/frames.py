"""Bring places and baselines from B1950 to J2000."""

from dataclasses import replace

import numpy as np
from astropy.coordinates import FK4, FK5, SkyCoord

from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.target import Target

OLD_FRAMES = {"B1950": "B1950", "B1950_VLA": "B1979.9"}
"""With the epoch of each, since FK4 turns slowly against the sky."""


def in_j2000(place: Target) -> Target:
    if place.frame not in OLD_FRAMES:
        return place
    moved = _converted(place, [0])[0]
    return Target(place.name, moved.ra.deg, moved.dec.deg, "FK5")


def turn_rad(place: Target) -> float:
    """The position angle, in J2000, of the North of a place's own frame."""
    if place.frame not in OLD_FRAMES:
        return 0.0
    step = -np.copysign(1e-4, place.dec_deg)  # along the meridian, away from the pole
    centre, beside = _converted(place, [0, step])
    return float(centre.position_angle(beside).rad + np.pi * (step < 0))


def turned(vis: Visibilities, angle_rad: float) -> Visibilities:
    if not angle_rad:
        return vis
    place = (vis.v + 1j * vis.u) * np.exp(1j * angle_rad)
    return replace(vis, u=place.imag.copy(), v=place.real.copy())


def _converted(place: Target, north_deg: list[float]) -> SkyCoord:
    ra, dec = np.broadcast_arrays(place.ra_deg, np.add(place.dec_deg, north_deg))
    frame = FK4(equinox="B1950", obstime=OLD_FRAMES[place.frame])
    return SkyCoord(ra, dec, unit="deg", frame=frame).transform_to(FK5(equinox="J2000"))
