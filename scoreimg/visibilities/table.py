"""The Visibilities type: what every reader returns and every likelihood takes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.runtime.memory import check_memory
from scoreimg.visibilities.beams import Beams
from scoreimg.visibilities.target import SAME_PLACE_RAD, Target

DAY_S = 86400.0
WINDOWS_AN_OBSERVATION, OBSERVATIONS_A_FILE = 1000, 1000
JUNK = "flagged, not finite or without weight"
_BYTES_A_ROW = 300  # at the peak of reading


class Resolution(NamedTuple):
    """What one row is the average over. Zero is unknown."""

    channel_hz: float = 0.0
    integration_s: float = 0.0


class Spectral(NamedTuple):
    """What a file says of its frequencies."""

    frame: str = ""
    """As FITS names it, such as TOPOCENT or LSRK."""
    rest_hz: tuple[float, ...] = ()
    """Of its lines."""
    site_m: tuple[float, ...] = ()
    """The array's geocentric place."""
    scale: float = 1.0
    """Of the frequencies in `frame`, over those that are stored."""
    channels_hz: tuple[float, ...] = ()
    """All of them as stored, whether or not they hold data."""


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
    pointings_deg: np.ndarray | None = None
    """In a mosaic, each row's pointing, as RA + i·Dec."""
    dishes_m: np.ndarray | None = None
    """Where they differ, the rms diameter of each row's two dishes."""
    term: np.ndarray | None = None
    """Which of `beams` each row has. Planning sets both, where there are several."""
    beams: Beams | None = None
    spectral: dict[int, Spectral] = field(default_factory=dict)
    """By window, where the file tells."""

    def __post_init__(self) -> None:
        shapes = {name: column.shape for name, column in self._columns().items()}
        if self.u.ndim != 1 or len(set(shapes.values())) > 1:
            raise ScoreimgError(f"the columns must be flat and of one length, not {shapes}")

    def _columns(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    def __repr__(self) -> str:
        return f"<Visibilities: {len(self)} rows, with {', '.join(self._columns())}>"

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
        return replace(type(self)(**self._columns()), pointings_deg=None, dishes_m=None, term=None)

    @property
    def lean(self) -> Self:
        """With only what a Fourier transform needs, so that its rows are quick to pick."""
        return type(self)(self.u, self.v, self.vis, self.weight, term=self.term, beams=self.beams)

    @property
    def in_mosaic(self) -> bool:
        return bool(self.beams and self.beams.is_mosaic)

    @property
    def aims(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's pointing and dish, as their columns would hold them. Zero is unknown."""
        aim = self.pointing or self.target
        pointings = complex(aim.ra_deg, aim.dec_deg)
        return (
            np.broadcast_to(
                pointings if self.pointings_deg is None else self.pointings_deg, len(self)
            ),
            np.broadcast_to(
                (self.dish_m or 0.0) if self.dishes_m is None else self.dishes_m, len(self)
            ),
        )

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
    def mean_frequency_hz(self) -> float | None:
        if self.frequency_hz is None:
            return None
        return float(np.average(self.frequency_hz, weights=self.weight))

    @property
    def power(self) -> float:
        """The χ² of an empty sky."""
        return float(np.vdot(self.vis, self.weight * self.vis).real)

    def baseline_quantile(self, shares: Sequence[float]) -> np.ndarray:
        """The lengths below which lie these shares of the weight, counting no zero spacing."""
        weight = self.weight * (self.baseline > 0) + 1e-300
        return np.quantile(self.baseline, shares, weights=weight, method="inverted_cdf")

    @property
    def largest_scale_rad(self) -> float:
        """That the baselines recover, by the ALMA Technical Handbook's rule."""
        return 0.983 / self.baseline_quantile([0.05])[0]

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
        beams = next((part.beams for part in parts if part.beams), None)
        if not beams and _aims_differ(parts):
            for table, part in zip(tables, parts, strict=True):
                table["pointings_deg"], table["dishes_m"] = part.aims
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
            beams=beams,
            spectral={key: x for part in parts for key, x in part.spectral.items()},
        )


def _aims_differ(parts: Sequence[Visibilities]) -> bool:
    aims = [part.pointing or part.target for part in parts if part.target.located and len(part)]
    return (
        any(part.pointings_deg is not None or part.dishes_m is not None for part in parts)
        or len({part.dish_m for part in parts if part.dish_m and len(part)}) > 1
        or any(aims[0].distance_rad(aim) > SAME_PLACE_RAD for aim in aims)
    )


def check_rows_fit(rows: int, stored_bytes: int) -> None:
    """Refuse a file that is too large to be read whole."""
    check_memory(_BYTES_A_ROW * rows + 2 * stored_bytes, "average it, or use a Measurement Set")


def rows_over(rows: Visibilities, factor: np.ndarray | complex) -> Visibilities:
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
