"""The Visibilities type: what every reader returns and every likelihood takes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from scoreimg.errors import ScoreimgError


@dataclass(frozen=True)
class Target:
    """What a file says of its source. A bare table says nothing, and sits at (0°, 0°)."""

    name: str = ""
    ra_deg: float = 0.0
    dec_deg: float = 0.0

    def __str__(self) -> str:
        place = f" at ({self.ra_deg:.5f}°, {self.dec_deg:.5f}°)" if self.located else ""
        return (self.name or "an unnamed source") + place

    @property
    def located(self) -> bool:
        return bool(self.ra_deg or self.dec_deg)

    def differs_from(self, other: Self) -> bool:
        """Positions decide, to an arcsecond, since a source has many names; else names do."""
        if self.located and other.located:
            east_deg = (self.ra_deg - other.ra_deg + 180) % 360 - 180
            east_deg *= math.cos(math.radians(self.dec_deg))
            return math.hypot(east_deg, self.dec_deg - other.dec_deg) > 1 / 3600
        names = {re.sub(r"[\s_*]", "", each.name).casefold() for each in (self, other)}
        return len(names - {""}) > 1


@dataclass(frozen=True, eq=False)
class Visibilities:
    """Stokes I visibilities, one a row, with V(u, v) = Σ I(l, m) exp(+2πi(ul + vm))."""

    u: np.ndarray
    """Baseline to the East, in wavelengths."""
    v: np.ndarray
    """Baseline to the North, in wavelengths."""
    vis: np.ndarray
    """Complex visibility, in Jy."""
    weight: np.ndarray
    """1/σ² of the real part, and likewise of the imaginary part, in Jy⁻²."""
    frequency_hz: np.ndarray | None = None
    time_mjd: np.ndarray | None = None
    station1: np.ndarray | None = None
    """The name of each baseline's first station."""
    station2: np.ndarray | None = None
    target: Target = field(default_factory=Target)
    dropped: int = 0
    """Rows left out because they were not finite or had no positive weight."""

    def __post_init__(self) -> None:
        shapes = {name: column.shape for name, column in self._columns().items()}
        if self.u.ndim != 1 or len(set(shapes.values())) > 1:
            raise ScoreimgError(f"the columns must be flat and of one length, not {shapes}")

    def _columns(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    @property
    def baseline(self) -> np.ndarray:
        """The length of each baseline, in wavelengths."""
        return np.hypot(self.u, self.v)

    def usable(self) -> Self:
        """Drop and count the rows that are not finite or have no positive weight."""
        good = self.weight > 0
        for column in (self.u, self.v, self.vis, self.weight):
            good &= np.isfinite(column)
        if not good.any():
            raise ScoreimgError("holds no finite visibility with a positive weight")
        if good.all():
            return self
        return replace(self[good], dropped=self.dropped + int((~good).sum()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join tables of one target, keeping the columns that all of them have."""
        tables = [part._columns() for part in parts]
        shared = set(tables[0]).intersection(*tables)
        return cls(
            **{name: np.concatenate([table[name] for table in tables]) for name in shared},
            target=max((part.target for part in parts), key=lambda t: (t.located, bool(t.name))),
            dropped=sum(part.dropped for part in parts),
        )
