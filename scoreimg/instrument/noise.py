"""The true noise of each row, given the weight that it claims."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from scoreimg.visibilities.table import OBSERVATIONS_A_FILE, WINDOWS_AN_OBSERVATION, Visibilities

OUTLIER_CHI2 = 30.0
"""Of a row, whose mean is 2. Noise exceeds it in one row of three million."""
_MODEL_ERROR = 0.03  # No row is an outlier for missing the signal by this share of it.


@dataclass(frozen=True)
class NoiseModel:
    """The true σ over the σ that the weights claim. A table is empty where nothing differs."""

    scale: float = 1.0
    """Its rms over all rows. The next four hold further factors."""
    by_window: dict[int, float] = field(default_factory=dict)
    by_channel: dict[float, float] = field(default_factory=dict)
    """By frequency."""
    by_antenna: dict[tuple[int, str], float] = field(default_factory=dict)
    """By observation and name; a row takes the product of its two."""
    by_baseline: dict[float, float] = field(default_factory=dict)
    """At each of some lengths, in wavelengths."""
    correlated: dict[int, float] = field(default_factory=dict)
    """By window: the factor by which correlation raises the σ of a mean over its channels."""
    ceilings: dict[int, tuple[float, float]] = field(default_factory=dict)
    """By window: the highest credible weight, and the usual one that replaces any above it."""
    thermal: float = 1.0
    """The share of `scale` that is thermal noise."""
    outlier_chi2: float = OUTLIER_CHI2

    def applied_to(self, rows: Visibilities) -> Visibilities:
        """Stored rows, with the weights that are true of any sum over them."""
        return self.weighed(self.mended(rows))

    def mended(self, rows: Visibilities) -> Visibilities:
        """The part of `applied_to` that must come before any averaging."""
        weight = rows.weight
        if (wild := self.wild(rows)).any():
            usual = {window: limits[1] for window, limits in self.ceilings.items()}
            weight = np.where(wild, _looked_up(usual, rows.windows), weight)
        if self.by_channel and rows.frequency_hz is not None:
            weight = weight / _looked_up(self.by_channel, rows.frequency_hz) ** 2
        return replace(rows, weight=weight)

    def weighed(self, rows: Visibilities) -> Visibilities:
        """The rest of it."""
        return replace(rows, weight=rows.weight / self.variance_in_sums(rows))

    def wild(self, rows: Visibilities) -> np.ndarray:
        ceilings = {window: limits[0] for window, limits in self.ceilings.items()}
        if rows.weight.max(initial=0) <= min(ceilings.values(), default=np.inf):
            return np.zeros(len(rows), bool)
        return rows.weight > _looked_up(ceilings, rows.windows)

    def variance(self, rows: Visibilities) -> np.ndarray:
        """Of each mended row alone, over what its weight says."""
        sigma = np.full(len(rows), self.scale) * _looked_up(self.by_window, rows.windows)
        if self.by_antenna:
            observations = sorted({observation for observation, _ in self.by_antenna})
            names, stations = rows.stations
            table = [[self.by_antenna.get((o, x), 1.0) for x in (*names, "")] for o in observations]
            sigma *= np.array(table)[
                np.searchsorted(observations[:-1], rows.observation), stations
            ].prod(0)
        return (sigma * self.length_factor(rows)) ** 2

    def variance_in_sums(self, rows: Visibilities) -> np.ndarray:
        return self.variance(rows) * _looked_up(self.correlated, rows.windows) ** 2

    def length_factor(self, rows: Visibilities) -> np.ndarray | float:
        return _looked_up(self.by_baseline, rows.baseline) if self.by_baseline else 1.0

    def trust(self, rows: Visibilities, model: np.ndarray) -> np.ndarray:
        """1 for each of some weighed rows or, for an outlier, what makes its χ² ordinary."""
        chi2 = rows.weight * _squared(rows.vis - model)
        trust = np.ones(len(rows))
        far = np.flatnonzero(chi2 > self.outlier_chi2)
        allowed = self.outlier_chi2 + _MODEL_ERROR**2 * rows.weight[far] * _squared(model[far])
        trust[far] = np.where(chi2[far] > allowed, 2 / chi2[far], 1)
        return trust

    def summary(self) -> dict[str, Any]:
        def by_name(table: Mapping[int, float]) -> dict[str, float]:
            return {
                f"{observation_name(key // WINDOWS_AN_OBSERVATION)}, "
                f"window {key % WINDOWS_AN_OBSERVATION}": value
                for key, value in table.items()
            }

        return {
            "noise_scale": self.scale,
            "thermal_noise_scale": self.scale * self.thermal,
            "noise_factor_by_window": by_name(self.by_window),
            "noise_factor_by_klambda": {f"{k / 1e3:.1f}": x for k, x in self.by_baseline.items()},
            "noise_factor_by_antenna": {
                f"{observation_name(observation)}, {name}": factor
                for (observation, name), factor in self.by_antenna.items()
            },
            "noise_factor_of_odd_channels_by_ghz": {
                f"{hz / 1e9:.6f}": x for hz, x in self.by_channel.items() if not 2 / 3 < x < 3 / 2
            },
            "noise_factor_from_correlated_channels": by_name(
                {window: x for window, x in self.correlated.items() if x != 1}
            ),
        }


def observation_name(observation: int) -> str:
    return "file {}, observation {}".format(*divmod(observation, OBSERVATIONS_A_FILE))


def thermal_noise(weight: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.standard_normal(2 * len(weight)).view(complex) / np.sqrt(weight)


def _looked_up(table: Mapping[Any, float], keys: np.ndarray) -> Any:
    """Interpolated in a sorted table, or 1 if it is empty."""
    return np.interp(keys, list(table), list(table.values())) if table else 1.0


def _squared(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2
