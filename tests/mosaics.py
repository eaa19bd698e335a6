"""Mosaics, summed source by source on the sphere, with no code of the package but its table."""

import numpy as np
from astropy import units
from astropy.coordinates import SkyCoord

from scoreimg import Visibilities
from scoreimg.visibilities.target import Target
from tests.truths import annulus, with_noise

HZ, WAVELENGTH_M = 230e9, 299_792_458 / 230e9
ARCSEC = np.radians(1 / 3600)
CENTRE = SkyCoord(240, -60, unit="deg")


def at(east, north):
    return CENTRE.spherical_offsets_by(east * units.arcsec, north * units.arcsec)


def pointed(rng, place, dish_m, sources, noise, count=600, longest_m=80):
    """`sources` are (east″, north″, flux, σ″), small beside the beam."""
    u, v = annulus(rng, count, 1.2 * dish_m / WAVELENGTH_M, longest_m / WAVELENGTH_M)
    aim, vis = at(*place), 0j * u
    for east, north, flux, sigma in sources:
        angle, distance = (
            aim.position_angle(at(east, north)).rad,
            aim.separation(at(east, north)).rad,
        )
        gain = 16 ** -((distance * dish_m / (1.13 * WAVELENGTH_M)) ** 2)
        cycles = np.sin(distance) * (u * np.sin(angle) + v * np.cos(angle))
        envelope = np.exp(-2 * (np.pi * sigma * ARCSEC) ** 2 * (u**2 + v**2))
        vis = vis + flux * gain * envelope * np.exp(2j * np.pi * cycles)
    rows = with_noise(rng, u, v, vis, noise)
    target = Target("", aim.ra.deg, aim.dec.deg)
    return Visibilities(
        u, v, rows.vis, rows.weight, 0 * u + HZ, target=target, dish_m=dish_m, telescope="ALMA"
    )
