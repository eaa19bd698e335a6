"""From raw integrations to the averaged visibilities that closures are formed from."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import DAY_S, Visibilities

SCAN_GAP_S, NIGHT_GAP_DAYS = 60.0, 1 / 3
_SAME_TIME_S = 0.5
_WINDOW_WIDTH = 0.005
"""Channels within this fraction of one frequency are averaged together."""
_SHORTEST_PIECE = 0.2
"""Of a scan cut where stations join or leave, shorter pieces are too noisy to keep."""


def columns(vis: Visibilities) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Time (MJD), frequency (Hz), and the two stations of each row as numbers (2, rows)."""
    if vis.time_mjd is None or vis.station1 is None or vis.station2 is None:
        raise ScoreimgError(
            "closures need the time and the two stations of each visibility, and these data "
            "have none; give UVFITS, Measurement Sets or EHT CSV files"
        )
    if vis.frequency_hz is None:
        raise ScoreimgError("a movie needs the frequency of each visibility")
    return vis.time_mjd, vis.frequency_hz, vis.stations[1]


def split_by(*labels: np.ndarray) -> list[np.ndarray]:
    """The rows that share each combination of labels, in sorted order of the labels."""
    order = np.lexsort(labels[::-1])
    changes = np.any([label[order][1:] != label[order][:-1] for label in labels], axis=0)
    return np.split(order, np.flatnonzero(changes) + 1)


def runs(values: np.ndarray, gap: float) -> np.ndarray:
    """Number the runs of `values` that gaps longer than `gap` separate."""
    distinct, index = np.unique(values, return_inverse=True)
    return np.cumsum(np.diff(distinct, prepend=distinct[0]) > gap)[index]


def windows(frequency_hz: np.ndarray, width: float) -> np.ndarray:
    """Number the windows, each at most a fraction `width` wide, that cover the frequencies."""
    distinct, index = np.unique(frequency_hz, return_inverse=True)
    starts = [distinct[0]]
    for each in distinct:
        if each > starts[-1] * (1 + width):
            starts.append(each)
    return np.searchsorted(starts, distinct, side="right")[index] - 1


def without_intra_site(vis: Visibilities) -> Visibilities:
    """Drop pairs of stations that are never a thousandth of the longest baseline apart.

    They see emission far outside the field. Both stations keep their other baselines, and their
    own gains, so a loop through the site still closes.
    """
    keep = np.ones(len(vis), bool)
    length = vis.baseline
    shortest = 1e-3 * length.max()
    for rows in split_by(*np.sort(columns(vis)[2], axis=0)):
        keep[rows] = length[rows].max() > shortest
    return vis[keep]


def average_scans(vis: Visibilities, longest_s: float) -> Visibilities:
    """Average each baseline over time and channels, for at most `longest_s` seconds.

    Rows that can close with one another come out with exactly one time and one frequency.
    """
    time_mjd, frequency_hz, stations = columns(vis)
    flipped = stations[0] > stations[1]
    sign = np.where(flipped, -1, 1)
    names = np.array([vis.station1, vis.station2])
    names, stations = (np.where(flipped, pair[::-1], pair) for pair in (names, stations))
    values = np.where(flipped, vis.vis.conj(), vis.vis)
    seconds = (time_mjd - time_mjd.min()) * DAY_S

    piece = np.empty(len(vis), int)
    window, scan = windows(frequency_hz, _WINDOW_WIDTH), runs(seconds, SCAN_GAP_S)
    for rows in split_by(window, scan):
        piece[rows] = _pieces(seconds[rows], stations[:, rows], longest_s)
    weight = np.where(piece < 0, 0, vis.weight)
    _, together = np.unique([window, scan, piece], axis=1, return_inverse=True)
    keys = np.array([together.ravel(), *stations])
    keys, first, row = np.unique(keys, axis=1, return_index=True, return_inverse=True)

    def mean(column: np.ndarray, label: np.ndarray = row) -> np.ndarray:
        label = label.ravel()
        return np.bincount(label, vis.weight * column) / np.bincount(label, vis.weight)

    averaged = replace(
        vis[first],
        u=mean(sign * vis.u),
        v=mean(sign * vis.v),
        vis=mean(values.real) + 1j * mean(values.imag),
        weight=np.bincount(row.ravel(), weight),
        time_mjd=time_mjd.min() + mean(seconds, together)[keys[0]] / DAY_S,
        frequency_hz=mean(frequency_hz, together)[keys[0]],
        station1=names[0, first],
        station2=names[1, first],
    )
    return averaged[averaged.weight > 0]


def _pieces(seconds: np.ndarray, stations: np.ndarray, longest_s: float) -> np.ndarray:
    """Number the pieces of a scan, and mark with −1 the rows to drop.

    Gains cancel only between baselines averaged over the same interval, so a piece ends wherever
    a station joins or leaves. A scan that is already averaged is one piece, though each baseline
    may have its own time.
    """
    tick, baseline = runs(seconds, _SAME_TIME_S), stations[0] * (stations.max() + 1) + stations[1]
    averaged = np.unique([baseline, tick], axis=1).shape[1] == len(np.unique(baseline))
    if averaged and np.ptp(seconds) <= longest_s:
        return np.zeros(len(seconds), int)
    present = [tick[(stations == each).any(0)] for each in np.unique(stations)]
    cuts = np.unique([(ticks.min(), ticks.max() + 1) for ticks in present])
    shortest = _SHORTEST_PIECE * np.diff(cuts).max()
    step_s = np.ptp(seconds) / max(tick.max(), 1)
    piece, count = np.full(tick.max() + 1, -1), 0
    for start, stop in pairwise(cuts):
        if (length := stop - start) >= shortest:
            parts = length if longest_s <= step_s else max(np.ceil(length * step_s / longest_s), 1)
            piece[start:stop] = count + np.arange(length) * parts // length
            count += int(parts)
    return piece[tick]
