"""The data's spectral windows, and the evenly spaced axes that they share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.constants import speed_of_light

from scoreimg.lines.doppler import doppler, frame_of
from scoreimg.planning.neighbours import in_spectra
from scoreimg.visibilities.averaging import run_starts
from scoreimg.visibilities.table import Spectral, Visibilities

_ALIKE = 1.5  # of channel widths
_SPARSEST = 20  # A window with more gaps to a channel has no even spacing.


class Axis(NamedTuple):
    """Channels in a frame at rest, by falling frequency and so by rising velocity."""

    first_hz: float
    step_hz: float
    length: int
    frame: str = ""

    @property
    def hz(self) -> np.ndarray:
        return self.first_hz - self.step_hz * np.arange(self.length)

    def place(self, hz: np.ndarray) -> np.ndarray:
        return (self.first_hz - hz) / self.step_hz

    def nearest(self, hz: np.ndarray) -> np.ndarray:
        return np.rint(self.place(hz)).astype(int).clip(0, self.length - 1)

    def part(self, start: int, stop: int) -> Self:
        start, stop = max(start, 0), min(stop, self.length)
        return self._replace(first_hz=self.first_hz - start * self.step_hz, length=stop - start)


def velocity(hz: np.ndarray, rest_hz: float) -> np.ndarray:
    """In km/s, by the radio convention."""
    return speed_of_light / 1e3 * (1 - hz / rest_hz)


def frequency(kms: float, rest_hz: float) -> float:
    return rest_hz * (1 - 1e3 * kms / speed_of_light)


@dataclass(frozen=True, eq=False)
class Window:
    label: int
    stored_hz: np.ndarray
    """Of the channels that hold data, sorted."""
    step_hz: float
    factor: float
    """The mean of `doppler`."""
    frame: str
    spectral: Spectral

    @property
    def hz(self) -> np.ndarray:
        return self.stored_hz * self.factor

    def joins(self, other: Self) -> bool:
        overlap = (
            self.hz[0] < other.hz[-1] + self.step_hz and other.hz[0] < self.hz[-1] + self.step_hz
        )
        return overlap and 1 / _ALIKE < self.step_hz / other.step_hz < _ALIKE


class Tuning(NamedTuple):
    """Windows of much the same frequencies and resolution, as several executions have."""

    axis: Axis
    windows: tuple[Window, ...]


def windows_of(rows: Visibilities) -> list[Window]:
    """Those of several evenly spaced channels."""
    if rows.frequency_hz is None:
        return []
    windows = []
    for label in np.unique(rows.windows).tolist():
        hz = np.unique(rows.frequency_hz[own := np.flatnonzero(rows.windows == label)])
        if len(hz) > 1 and np.ptp(hz) < _SPARSEST * len(hz) * (step := np.median(np.diff(hz))):
            some, spectral = (
                rows[own[:: 1 + len(own) // 1000]],
                rows.spectral.get(label, Spectral()),
            )
            factor = float(doppler(spectral, some).mean())
            windows.append(
                Window(label, hz, step * factor, factor, frame_of(spectral, some), spectral)
            )
    return windows


def tunings_of(windows: list[Window]) -> list[Tuning]:
    groups: list[list[Window]] = []
    for window in sorted(windows, key=lambda each: each.hz[0]):
        if group := next((x for x in groups if any(map(window.joins, x))), None):
            group.append(window)
        else:
            groups.append([window])
    return [Tuning(_axis_of(group), tuple(group)) for group in groups]


def _axis_of(windows: list[Window]) -> Axis:
    """The widest channels, continued over all the windows."""
    widest = max(windows, key=lambda each: round(np.log(each.step_hz), 2))
    axis = Axis(widest.hz[-1], widest.step_hz, 1, widest.frame)
    ends = np.rint(axis.place(np.array([each.hz[[0, -1]] for each in windows]))).astype(int)
    first_hz = axis.first_hz - ends.min() * axis.step_hz
    return axis._replace(first_hz=float(first_hz), length=int(np.ptp(ends)) + 1)


class Spectra(NamedTuple):
    """Rows of one window, spectrum after spectrum."""

    window: Window
    rows: Visibilities
    starts: np.ndarray
    number: np.ndarray
    """Of each row's spectrum."""
    heads: Visibilities
    """A row for each spectrum, with its baseline at the middle of the axis."""
    hz: np.ndarray
    """Of each row, in the axis's frame."""

    def means(self, values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each spectrum's, with its weight."""
        total = np.add.reduceat(weight, self.starts)
        return np.add.reduceat(weight * values, self.starts) / (total + 1e-300), total

    def table(self, values: np.ndarray, channel: np.ndarray, length: int) -> np.ndarray:
        """Their sums (spectrum, channel). Those of other channels are left out."""
        sums = np.zeros((len(self.starts), length + 2), values.dtype)
        np.add.at(
            sums.ravel(), self.number * (length + 2) + (channel + 1).clip(0, length + 1), values
        )
        return sums[:, 1:-1]


def spectra_in(chunk: Visibilities, tuning: Tuning) -> Iterator[Spectra]:
    for window in tuning.windows:
        if not (own := chunk.windows == window.label).any():
            continue
        rows = chunk if own.all() else chunk[own]
        assert rows.frequency_hz is not None
        named = rows.station1 is not None and rows.station1[0] != ""
        if not named or len(starts := run_starts(rows, np.inf)) > 0.9 * len(rows):
            order, number = in_spectra(rows)
            rows, starts = rows[order], np.flatnonzero(np.diff(number, prepend=-1))
        number = np.arange(len(starts)).repeat(np.diff(starts, append=len(rows)))
        heads, factors = rows[starts], doppler(window.spectral, rows[starts])
        hz = rows.frequency_hz * factors[number]
        heads = at_frequency(replace(heads, frequency_hz=hz[starts]), float(tuning.axis.hz.mean()))
        yield Spectra(window, rows, starts, number, heads, hz)


def at_frequency(rows: Visibilities, hz: float) -> Visibilities:
    assert rows.frequency_hz is not None
    stretch = hz / rows.frequency_hz
    w = None if rows.w is None else rows.w * stretch
    return replace(
        rows, u=rows.u * stretch, v=rows.v * stretch, w=w, frequency_hz=np.full(len(rows), hz)
    )
