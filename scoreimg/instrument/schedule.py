"""Cut the time into executions, scans and the intervals in which a gain is constant."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components

from scoreimg.visibilities.table import DAY_S, Visibilities

_DAYS_APART = 1e6  # on the clock, between one observation and the next
_EXECUTION_GAP_S = 3600.0
_SCAN_GAP = 3.0  # integrations
_INTERVALS_A_SCAN = 8  # A longer scan is cut, so that slow drifts have a term too.
_MOST_INTERVALS, _MOST_SPECTRA = 512, 300_000  # what the gain solver takes in seconds


@dataclass(frozen=True, eq=False)
class Schedule:
    observations: np.ndarray
    """The numbers of those that were seen."""
    origins: np.ndarray
    """Of each one's clock."""
    edges: np.ndarray
    """Between the intervals, on the clock."""
    scan: np.ndarray
    """Of each interval, as are the next three."""
    execution: np.ndarray
    observation: np.ndarray
    time_mjd: np.ndarray
    """Zero for a bare table."""
    interval_s: float
    """The typical time from one interval to the next; zero if there is no next."""

    @classmethod
    def of(cls, rows: Visibilities) -> Self:
        """One interval for each integration, or for as few of them as the solver can take."""
        observations = np.unique(rows.observation)
        origins = _DAYS_APART * _runs_of(rows, observations)
        clock = _clock(rows, observations, origins)
        ticks, first = np.unique(clock, return_index=True)
        integration, spectra = _cadence(rows, clock)
        gaps = np.diff(ticks, prepend=-np.inf)
        new_execution = gaps > min(max(_EXECUTION_GAP_S / DAY_S, 10 * integration), 0.5)
        new_scan = new_execution | (gaps > _SCAN_GAP * integration)
        most = max(new_scan.sum(), min(_MOST_INTERVALS, _MOST_SPECTRA / spectra))
        length = integration / 2
        while len(starts := _interval_starts(ticks, new_scan, length)) > most:
            length *= 1.25
        track = np.cumsum(new_scan)[starts]
        place = np.arange(len(starts)) - np.searchsorted(track, track)
        steps = np.diff(ticks[starts])[np.diff(track) == 0]
        return cls(
            observations,
            origins,
            (ticks[starts[1:]] + ticks[starts[1:] - 1]) / 2,
            np.cumsum(place % _INTERVALS_A_SCAN == 0) - 1,
            np.cumsum(new_execution)[starts] - 1,
            rows.observation[first[starts]],
            np.add.reduceat(ticks % _DAYS_APART, starts) / np.diff(starts, append=len(ticks)),
            float(np.median(steps)) * DAY_S if len(steps) else 0.0,
        )

    @property
    def executions(self) -> int:
        return int(self.execution[-1]) + 1

    def intervals(self, rows: Visibilities) -> np.ndarray:
        """Each row's, or the nearest."""
        return np.searchsorted(self.edges, _clock(rows, self.observations, self.origins))


def _runs_of(rows: Visibilities, observations: np.ndarray) -> np.ndarray:
    """A number for each. A mosaic that was split by field has observations that are one run: they
    share antennas and overlap in time.
    """
    names, stations = rows.stations
    if not (rows.in_mosaic and len(names) and rows.time_mjd is not None):
        return np.arange(len(observations))
    place, used = (
        np.searchsorted(observations, rows.observation),
        np.zeros((len(observations), len(names) + 1), bool),
    )
    used[place, stations] = True
    first, last = (
        f(rows.time_mjd, place, np.arange(len(used))) for f in (ndimage.minimum, ndimage.maximum)
    )
    overlap = np.less.outer(first, last)
    return connected_components(overlap & overlap.T & (used[:, :-1] @ used[:, :-1].T))[1]


def _clock(rows: Visibilities, observations: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Days, with each run's set far apart from the others'."""
    start = origins[np.searchsorted(observations[:-1], rows.observation)]
    return start if rows.time_mjd is None else start + np.nan_to_num(rows.time_mjd)


def _cadence(rows: Visibilities, clock: np.ndarray) -> tuple[float, float]:
    """The integration time in days, and how many spectra are stored in one."""
    names, stations = rows.stations
    named = stations.min(0) >= 0
    if not named.any():
        return 0.0, 1.0
    rows, clock, stations = rows[named], clock[named], stations[:, named]
    baseline = stations.min(0) * len(names) + stations.max(0)
    order = np.lexsort([clock, baseline])
    steps = np.diff(clock[order])[np.diff(baseline[order]) == 0]
    steps = steps[steps > 0.01 / DAY_S]
    series = len(np.unique(rows.windows * (baseline.max() + 1) + baseline))
    # A low quantile, since `rows` may be a random part of the data.
    integration = float(np.quantile(steps, 0.25)) if len(steps) else 0.0
    return integration, series / len(np.unique(rows.observation))


def _interval_starts(ticks: np.ndarray, new_scan: np.ndarray, length: float) -> np.ndarray:
    breaks, starts = np.append(np.flatnonzero(new_scan), len(ticks)), [0]
    while starts[-1] < len(ticks):
        scan_end = breaks[np.searchsorted(breaks, starts[-1], "right")]
        starts.append(min(scan_end, np.searchsorted(ticks, ticks[starts[-1]] + length, "right")))
    return np.array(starts[:-1])
