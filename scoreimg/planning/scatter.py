"""How the scatter about a model varies: by window, channel, baseline length and antenna."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from scoreimg.instrument.noise import OUTLIER_CHI2, NoiseModel
from scoreimg.visibilities.table import Visibilities

_MOST_BINS, _ROWS_A_BIN, _ROWS_A_CHANNEL = 16, 500, 20
_MOST_SWEEPS = 12


class _Grouping(NamedTuple):
    keys: list[Any]
    groups: np.ndarray
    """(end, row): a row lies in one group, or in those of its two antennas."""


class Scatter:
    """Fits `NoiseModel`'s factors to the misfits of one set of rows."""

    def __init__(self, rows: Visibilities) -> None:
        self._groupings = {"by_window": _grouping(rows.windows[None])}
        if rows.frequency_hz is not None:
            channels = _grouping(rows.frequency_hz[None])
            count = len(channels.keys)
            if len(self._groupings["by_window"].keys) < count < len(rows) / _ROWS_A_CHANNEL:
                self._groupings["by_channel"] = channels
        bins = np.empty(len(rows), int)
        count = int(np.clip(len(rows) // _ROWS_A_BIN, 1, _MOST_BINS))
        bins[np.argsort(rows.baseline)] = np.arange(len(rows)) * count // len(rows)
        lengths = np.bincount(bins, rows.baseline) / np.bincount(bins)
        self._groupings["by_baseline"] = _Grouping(lengths.tolist(), bins[None])
        names, stations = rows.stations
        if len(names):
            labels, count = [*names.tolist(), ""], len(names) + 1
            keys, groups = _grouping(rows.observation * count + stations % count)
            pairs = [(key // count, labels[key % count]) for key in keys]
            self._groupings["by_antenna"] = _Grouping(pairs, groups)

    def fitted(self, noise: NoiseModel, misfit: np.ndarray, spare: np.ndarray) -> NoiseModel:
        """From each row's χ², and what that would be if its weight were right.

        The variances rise from the median's, with outliers clipped, until they settle: a noisy
        group then has its own factor, and a lone outlier has none.
        """
        level = max(float(np.median(misfit) / spare.mean() / math.log(2)), 1e-30)
        factors = {name: np.ones(len(each.keys)) for name, each in self._groupings.items()}
        variance, settled = np.full(len(misfit), level), False
        for _ in range(_MOST_SWEEPS):
            before, kept = variance, misfit < OUTLIER_CHI2 * variance
            # Clipping lets a group that is all outliers rise; the last sweep leaves them out.
            counted = spare * (kept | (not settled))
            left = np.where(kept, misfit, (not settled) * OUTLIER_CHI2 * variance)
            variance = variance * ((left / variance).sum() / counted.sum()) + 1e-300
            for name, (_, groups) in self._groupings.items():
                own = factors[name][groups]
                # An antenna is judged with its partners' factors taken out.
                found = _factors(left / variance * own, counted, groups)
                factors[name] = found / np.exp(np.log(found)[groups].mean())
                variance = variance * (factors[name][groups] / own).prod(0)
                variance *= (left / variance).sum() / counted.sum() + 1e-300
            if settled:
                break
            settled = bool(np.abs(np.log(variance / before)).max() < 0.1)
        scale = math.sqrt((variance * counted).sum() / counted.sum())
        shape = math.prod(factors[name][x.groups].prod(0) for name, x in self._groupings.items())
        # The first table that differs takes up what keeps `scale` the rms.
        spread, tables = float(np.mean(variance / shape)) / scale**2, dict[str, Any]()
        for name, (keys, groups) in self._groupings.items():
            tables[name] = {}
            if np.ptp(factors[name]):
                sigmas = np.sqrt(factors[name] * spread ** (1 / len(groups)))
                tables[name], spread = dict(zip(keys, sigmas.tolist(), strict=True)), 1.0
        return replace(noise, scale=scale, **tables)


def _grouping(labels: np.ndarray) -> _Grouping:
    keys, groups = np.unique(labels, return_inverse=True)
    return _Grouping(keys.tolist(), groups.reshape(labels.shape))


def _factors(left: np.ndarray, spare: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's variance, or ones where chance explains how they differ."""
    left, spare = (
        np.bincount(groups.ravel(), np.broadcast_to(each, groups.shape).ravel())
        for each in (left, spare)
    )
    # The offset draws a group of a few rows towards the common scale.
    ratio = (left * (spare.sum() / (left.sum() + 1e-300)) + 4) / (spare + 4)
    # Twice the sampling variance of a group, for the simulated noise has its own.
    unevenness = ((spare + 4) / 4 * (ratio - 1) ** 2).sum()
    uneven = len(left) > 1 and stats.chi2.sf(unevenness, len(left) - 1) < 1e-3
    return ratio if uneven else np.ones(len(left))
