"""The image grid: sole owner of orientation and WCS.

Arrays are indexed (y, x) as FITS stores them: North is +y, East is −x, and the image's centre
is pixel (size/2, size/2), counted from 0.
"""

import math
from dataclasses import dataclass

import numpy as np
from astropy.wcs import WCS

ARCSEC = math.radians(1 / 3600)
MAS = ARCSEC / 1e3
UAS = ARCSEC / 1e6
_UNITS = (
    (3600 * ARCSEC, "°", 3600 * ARCSEC),
    (120 * ARCSEC, "′", 60 * ARCSEC),
    (0.1 * ARCSEC, "″", ARCSEC),
    (MAS, " mas", MAS),
)
"""The least angle that is shown in each, its name and its size."""


def shown_angle(angle_rad: float, like_rad: float | None = None) -> str:
    """To three digits, in the unit that suits it or another angle."""
    size = abs(like_rad or angle_rad)
    _, name, unit = next((each for each in _UNITS if size >= each[0]), (0, " µas", UAS))
    return f"{angle_rad / unit:.3g}{name}"


def shown_place(east_rad: float, north_rad: float) -> str:
    size = math.hypot(east_rad, north_rad)
    # Digits far below the larger offset's would be noise.
    step = 10.0 ** math.floor(math.log10(size / ARCSEC or 1) - 2) * ARCSEC
    east, north = (shown_angle(step * round(x / step), size) for x in (east_rad, north_rad))
    return f"{east} East and {north} North of the phase centre"


@dataclass(frozen=True)
class Sky:
    """A square grid around a phase centre."""

    size: int
    pixel_rad: float
    ra_deg: float = 0.0
    dec_deg: float = 0.0

    def __str__(self) -> str:
        return f"{self.size}² pixels of {shown_angle(self.pixel_rad)}"

    @property
    def field_rad(self) -> float:
        return self.size * self.pixel_rad

    @property
    def north_rad(self) -> np.ndarray:
        """The direction cosine m of each row."""
        return (np.arange(self.size) - self.size // 2) * self.pixel_rad

    @property
    def east_rad(self) -> np.ndarray:
        """The direction cosine l of each column."""
        return -self.north_rad

    @property
    def extent_rad(self) -> tuple[float, float, float, float]:
        """The left, right, bottom and top edges, as offsets to the East and North."""
        half, east, north = self.pixel_rad / 2, self.east_rad, self.north_rad
        return east[0] + half, east[-1] - half, north[0] - half, north[-1] + half

    def pixel_at(self, east_rad: np.ndarray, north_rad: np.ndarray) -> np.ndarray:
        """The row and column, stacked, of places on the sky."""
        return self.size // 2 + np.stack([north_rad, -east_rad]) / self.pixel_rad

    def phase_steps(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The phase, in radians, that a visibility gains from one row and one column to the next.

        V(u, v) = Σ I(l, m) exp(+2πi(ul + vm)), with u and v in wavelengths.
        """
        step = 2 * math.pi * self.pixel_rad
        return step * v, -step * u

    def wcs(self) -> WCS:
        wcs = WCS(naxis=2)
        wcs.wcs.ctype = ["RA---SIN", "DEC--SIN"]
        wcs.wcs.cunit = ["deg", "deg"]
        wcs.wcs.crval = [self.ra_deg, self.dec_deg]
        wcs.wcs.crpix = [self.size // 2 + 1] * 2
        wcs.wcs.cdelt = [-math.degrees(self.pixel_rad), math.degrees(self.pixel_rad)]
        wcs.wcs.radesys = "ICRS"
        return wcs
