"""The terms whose sum is the logarithm of each row's gain: log g = Rθ.

θ is complex: log amplitude + i·phase. R is the product of two sparse matrices. The first picks a
row's few slots, such as an antenna in an interval; the second sums the terms that share a slot,
such as that antenna's for the interval, the scan and the execution.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from scoreimg.instrument.schedule import Schedule
from scoreimg.visibilities.table import Visibilities

AMPLITUDE, PHASE = PARTS = (0, 1)
KINDS = (
    "antenna and interval",
    "antenna and scan",
    "antenna and execution",
    "antenna and window",
    "interval",
    "window",
    "baseline",
    "execution",
)
"""The last is the flux scale and, as a phase, the position."""
BY_INTERVAL, BY_SCAN, BY_EXECUTION, BY_WINDOW, INTERVAL, WINDOW, BASELINE, EXECUTION = range(8)


class Labels(NamedTuple):
    """Of each row. A station that is not named is −1."""

    interval: np.ndarray
    execution: np.ndarray
    window: np.ndarray
    """Counted through all the executions."""
    stations: np.ndarray
    """(2, row)."""


class GainTerms:
    """Those that `rows` constrain."""

    def __init__(self, rows: Visibilities, schedule: Schedule) -> None:
        self.schedule, self.windows = schedule, np.unique(rows.windows)
        self.stations = rows.stations[0][: None if rows.time_mjd is not None else 0]
        self.offset_rad = offset_unit_rad(rows)
        self.slots = [np.unique(keys[keys >= 0]) for keys in self._keys(self.labels(rows))]
        """The keys of antennas by interval, antennas by window, and baselines."""
        self._sum_terms()

    def labels(self, rows: Visibilities) -> Labels:
        interval = self.schedule.intervals(rows)
        execution = self.schedule.execution[interval]
        window = execution * len(self.windows) + _places(self.windows, rows.windows).clip(0)
        names, stations = rows.stations
        stations = np.append(_places(self.stations, names), -1)[stations]
        return Labels(interval, execution, window, stations)

    def slots_of(self, rows: Visibilities) -> tuple[sparse.csr_array, sparse.csr_array]:
        """(row, slot), for log amplitudes and for phases."""
        labels, first, columns = self.labels(rows), 0, []
        for table, keys in zip(self.slots, self._keys(labels), strict=True):
            places = _places(table, keys)
            columns.append(np.where(places < 0, -1, first + places))
            first += len(table)
        columns.append(first + 3 * labels.execution + np.arange(3)[:, None])
        index = np.vstack(columns).T.astype(np.int32, order="C")
        amplitude = np.tile([1.0, 1, 1, 1, 1, 1, 0, 0], (len(rows), 1))
        phase = np.tile([1.0, -1, 1, -1, 0, 0, 0, 0], (len(rows), 1))
        phase[:, 4] = np.sign(labels.stations[1] - labels.stations[0])
        phase[:, 6], phase[:, 7] = self.patterns(rows)[PHASE].T
        amplitude[index < 0] = phase[index < 0] = 0
        layout = index.clip(0).ravel(), np.arange(0, index.size + 1, 8, dtype=np.int32)
        shape = len(rows), self.sums.shape[0]
        return tuple(sparse.csr_array((x.ravel(), *layout), shape) for x in (amplitude, phase))

    def log_gains(self, rows: Visibilities, values: np.ndarray) -> np.ndarray:
        """Rθ, (row, column) for `values` (term, column)."""
        slots, (amplitude, phase) = self.sums @ values, self.slots_of(rows)
        return amplitude @ slots.real + 1j * (phase @ slots.imag)

    def patterns(self, rows: Visibilities) -> tuple[np.ndarray, np.ndarray]:
        """What a brighter sky adds to the log amplitudes, and a shifted one to the phases."""
        shift = 2 * np.pi * self.offset_rad * np.stack([rows.u, rows.v], 1)
        return np.ones((len(rows), 1)), shift

    def _keys(self, labels: Labels) -> list[np.ndarray]:
        count, stations = len(self.stations), labels.stations
        pair = (labels.execution * count + stations.min(0)) * count + stations.max(0)
        return [
            np.where(stations < 0, -1, labels.interval * count + stations),
            np.where(stations < 0, -1, labels.window * count + stations),
            np.where(stations.min(0) < 0, -1, pair),
        ]

    def _sum_terms(self) -> None:
        """Set `sums` (slot, term), and each term's `kind`, `execution` and `scan`.

        `scan` is −1 for a term that outlasts one.
        """
        schedule, count = self.schedule, max(1, len(self.stations))
        interval, station = np.divmod(self.slots[0], count)
        scan, execution = schedule.scan[interval], schedule.execution[interval]
        window = self.slots[1] // count
        of_window, of_pair = window // len(self.windows), self.slots[2] // count**2
        pinned = np.arange(3 * schedule.executions)
        firsts = np.cumsum([0, *map(len, self.slots)])
        # For each kind: its first slot; and for each slot the term's key, execution and scan.
        table: list[tuple[int, np.ndarray, np.ndarray, np.ndarray | int]] = [
            (firsts[0], self.slots[0], execution, scan),
            (firsts[0], scan * count + station, execution, scan),
            (firsts[0], execution * count + station, execution, -1),
            (firsts[1], self.slots[1], of_window, -1),
            (firsts[0], interval, execution, scan),
            (firsts[1], window, of_window, -1),
            (firsts[2], self.slots[2], of_pair, -1),
            (firsts[3], pinned, pinned // 3, -1),
        ]
        blocks, described = [], []
        for kind, (first, keys, owner, lasting) in enumerate(table):
            distinct, one, term = np.unique(keys, return_index=True, return_inverse=True)
            # A term that all antennas share is halved, since each row has two of them.
            share = np.full(len(keys), 0.5 if kind in (INTERVAL, WINDOW) else 1.0)
            shape = firsts[3] + len(pinned), len(distinct)
            blocks.append(sparse.csr_array((share, (first + np.arange(len(keys)), term)), shape))
            described.append(np.stack(np.broadcast_arrays(kind, owner, lasting))[:, one])
        self.sums = sparse.hstack(blocks, format="csr")
        self.kind, self.execution, self.scan = np.hstack(described)


def offset_unit_rad(rows: Visibilities) -> float:
    """The unit of an execution's position, which turns a typical baseline by a radian."""
    return 1 / (2 * math.pi * math.sqrt(np.average(rows.baseline**2, weights=rows.weight)))


def _places(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """In a sorted table, or −1."""
    if not len(table):
        return np.full(keys.shape, -1)
    places = np.searchsorted(table, keys).clip(max=len(table) - 1)
    return np.where(table[places] == keys, places, -1)
