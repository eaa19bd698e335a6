"""The Visibilities type: what every reader returns and every likelihood takes."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.runtime.memory import check_memory

DAY_S = 86400.0
SAME_PLACE_RAD = math.radians(1 / 3600)
WINDOWS_AN_OBSERVATION, OBSERVATIONS_A_FILE = 1000, 1000
JUNK = "flagged, not finite or without weight"
_BYTES_A_ROW = 300  # at the peak of reading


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


class Resolution(NamedTuple):
    """What one row is the average over. Zero is unknown."""

    channel_hz: float = 0.0
    integration_s: float = 0.0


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
    window: np.ndarray | None = None
    """A number for each spectral window of each observation of each file."""
    target: Target = field(default_factory=Target)
    dish_m: float | None = None
    dropped_by: Counter[str] = field(default_factory=Counter)
    """Rows left out, by cause."""
    w: np.ndarray | None = None
    """Baseline towards the source, in wavelengths."""
    telescope: str = ""
    """As the file names it, in capitals."""
    pointing: Target | None = None
    """Where the dishes pointed. None stands for `target`."""
    resolutions: dict[int, Resolution] = field(default_factory=dict)
    """By window, where the file tells."""
    remarks: tuple[str, ...] = ()
    """What the reader assumed or left out, for the user to see."""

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
        return np.sqrt(self.u * self.u + self.v * self.v)

    @property
    def bare(self) -> Self:
        """The columns alone, with no place on the sky, no beam and no smearing."""
        return type(self)(**self._columns())

    @property
    def dropped(self) -> int:
        return self.dropped_by.total()

    @property
    def notes(self) -> list[str]:
        """For the user: the reader's remarks, and what was dropped."""
        counts = (f"Dropped {count} rows: {cause}." for cause, count in self.dropped_by.items())
        return [*self.remarks, *counts]

    @property
    def windows(self) -> np.ndarray:
        return np.zeros(len(self), int) if self.window is None else self.window

    @property
    def observation(self) -> np.ndarray:
        """A number for each observation of each file."""
        return self.windows // WINDOWS_AN_OBSERVATION

    @cached_property
    def stations(self) -> tuple[np.ndarray, np.ndarray]:
        """The stations' names, sorted, and each row's two as places (2, row) among them.

        A station with no name is at −1.
        """
        if self.station1 is None or self.station2 is None:
            return np.empty(0, str), np.full((2, len(self)), -1)
        both = np.array([self.station1, self.station2])
        names = np.setdiff1d(both, [""])
        return names, np.where(both == "", -1, np.searchsorted(names, both))

    @property
    def power(self) -> float:
        """The χ² of an empty sky."""
        return float(np.vdot(self.vis, self.weight * self.vis).real)

    def baseline_quantile(self, shares: Sequence[float]) -> np.ndarray:
        """The lengths below which lie these shares of the weight, counting no zero spacing."""
        weight = self.weight * (self.baseline > 0) + 1e-300
        return np.quantile(self.baseline, shares, weights=weight, method="inverted_cdf")

    @property
    def sound(self) -> np.ndarray:
        """A mask of the rows that are finite and have a positive weight."""
        good = self.weight > 0
        for column in (self.u, self.v, self.w, self.vis, self.weight, self.frequency_hz):
            if column is not None:
                good &= np.isfinite(column)
        return good

    def without_junk(self) -> Self:
        return self.only(self.sound, JUNK)

    def only(self, kept: np.ndarray, cause: str) -> Self:
        """The rows of a mask; the others are counted under `cause`."""
        return self if kept.all() else self[kept].dropping(int((~kept).sum()), cause)

    def dropping(self, count: int, cause: str) -> Self:
        return replace(self, dropped_by=self.dropped_by + Counter({cause: count}))

    def of_the_sky(self) -> Self:
        """Drop and count the rows that dead antennas, padding and autocorrelations leave."""
        vis = self.without_zero_spacings()
        return vis.only(vis.vis != 0, "exactly zero")

    def without_zero_spacings(self) -> Self:
        return self.only((self.u != 0) | (self.v != 0), "at u = v = 0")

    def scaled(self, factor: float) -> Self:
        """The same measurements, in a unit of flux `factor` times smaller."""
        if factor == 1:
            return self
        return replace(self, vis=self.vis * factor, weight=self.weight / factor**2)

    def remarking(self, *remarks: str) -> Self:
        return replace(self, remarks=(*self.remarks, *remarks))

    def usable(self) -> Self:
        """`without_junk`, refusing a table that holds nothing else."""
        if not len(kept := self.without_junk()):
            raise ScoreimgError("holds no finite visibility with a positive weight")
        return kept

    def centred_on(self, target: Target) -> Self:
        """The same sky, about a nearby phase centre."""
        if not any(self.target.offset_rad(target)):
            return self
        pointing = self.pointing or self.target
        return replace(self, vis=self.vis * self.turn_to(target), target=target, pointing=pointing)

    def turn_to(self, target: Target) -> np.ndarray | float:
        """What multiplies each visibility when the phase centre moves to `target`."""
        east, north = self.target.offset_rad(target)
        if not (east or north):
            return 1.0
        return fringe(-east * self.u - north * self.v)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join tables of one target, keeping the columns that all of them have."""
        tables = [part._columns() for part in parts]
        shared = set(tables[0]).intersection(*tables)
        return cls(
            **{name: np.concatenate([table[name] for table in tables]) for name in shared},
            target=max((part.target for part in parts), key=lambda t: (t.located, bool(t.name))),
            dish_m=next((part.dish_m for part in parts if part.dish_m), None),
            dropped_by=sum((part.dropped_by for part in parts), Counter()),
            telescope=next((part.telescope for part in parts if part.telescope), ""),
            pointing=max(parts, key=lambda part: part.target.located).pointing,
            resolutions={key: x for part in parts for key, x in part.resolutions.items()},
            remarks=tuple(dict.fromkeys(remark for part in parts for remark in part.remarks)),
        )


def check_rows_fit(rows: int, stored_bytes: int) -> None:
    """Refuse a file that is too large to be read whole."""
    check_memory(_BYTES_A_ROW * rows + 2 * stored_bytes, "average it, or use a Measurement Set")


def rows_over(rows: "Visibilities", factor: np.ndarray | complex) -> "Visibilities":
    """Divided by a factor, with the weights that go with that."""
    return replace(rows, vis=rows.vis / factor, weight=rows.weight * np.abs(factor) ** 2)


def fringe(cycles: np.ndarray) -> np.ndarray:
    """exp(2πi·cycles). Single precision is enough within one cycle, and is many times faster."""
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    return np.cos(angle) + 1j * np.sin(angle)


def station_labels(names: Sequence[str], numbers: Iterable[int]) -> list[str]:
    """An antenna table's names, with the number added to any that does not tell them apart."""
    return [
        name if name and names.count(name) == 1 else f"{name}#{number}"
        for name, number in zip(names, numbers, strict=True)
    ]
