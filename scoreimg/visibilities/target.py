"""A named place on the sky."""

import math
import re
from dataclasses import dataclass, replace
from typing import Self

SAME_PLACE_RAD = math.radians(1 / 3600)


@dataclass(frozen=True)
class Target:
    """What a file says of its source. A bare table says nothing, and sits at (0°, 0°)."""

    name: str = ""
    ra_deg: float = 0.0
    dec_deg: float = 0.0
    frame: str = "ICRS"
    """ICRS or FK5."""

    def __str__(self) -> str:
        place = f" at ({self.ra_deg:.5f}°, {self.dec_deg:.5f}°)" if self.located else ""
        return (self.name or "an unnamed source") + place

    @property
    def located(self) -> bool:
        return bool(self.ra_deg or self.dec_deg)

    def offset_rad(self, other: Self) -> tuple[float, float]:
        """How far `other` lies to the East and to the North, for places arcseconds apart."""
        east_deg = (other.ra_deg - self.ra_deg + 180) % 360 - 180
        east_deg *= math.cos(math.radians(self.dec_deg))
        return math.radians(east_deg), math.radians(other.dec_deg - self.dec_deg)

    def distance_rad(self, other: Self) -> float:
        return math.hypot(*self.offset_rad(other))

    def moved(self, east_rad: float, north_rad: float) -> Self:
        """The inverse of `offset_rad`."""
        ra_deg = self.ra_deg + math.degrees(east_rad) / math.cos(math.radians(self.dec_deg))
        return replace(self, ra_deg=ra_deg % 360, dec_deg=self.dec_deg + math.degrees(north_rad))

    def differs_from(self, other: Self) -> bool:
        """Positions decide, to an arcsecond, since a source has many names; else names do."""
        if self.located and other.located:
            return self.distance_rad(other) > SAME_PLACE_RAD
        names = {re.sub(r"[\s_*]", "", each.name).casefold() for each in (self, other)}
        return len(names - {""}) > 1
