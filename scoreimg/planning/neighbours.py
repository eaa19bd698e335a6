"""What neighbouring residuals say: how much noise is thermal, and how channels correlate."""

import math

import numpy as np
from scipy.spatial import KDTree

from scoreimg.instrument.noise import OUTLIER_CHI2
from scoreimg.visibilities.table import Visibilities

_LONGEST_LAG = 7  # channels; what rows twice as far apart still share is not noise
_SIGNIFICANT = 3.5  # σ
_JUDGED_ROWS = 40_000
# The largest step in baseline length from one channel to the next, with and without frequencies.
_STEP, _BARE_STEP = 0.05, 0.002


def in_spectra(rows: Visibilities) -> tuple[np.ndarray, np.ndarray]:
    """An order that puts each spectrum's channels together, and a number for each spectrum.

    They lie close on one ray of the uv plane, which holds for bare tables too.
    """
    angle, length = np.arctan2(rows.v, rows.u), rows.baseline
    order = np.lexsort([angle, rows.windows])
    ray = np.cumsum(np.abs(np.diff(angle[order], prepend=0)) > 1e-6)
    within = np.lexsort([length[order], ray, rows.windows[order]])
    order, ray = order[within], ray[within]
    named = rows.frequency_hz is not None and np.ptp(rows.frequency_hz) > 0
    step = np.diff(length[order])
    joined = (step > 0) & (step < (_STEP if named else _BARE_STEP) * length[order][1:])
    joined &= (np.diff(ray) == 0) & (np.diff(rows.windows[order]) == 0)
    return order, np.cumsum(np.r_[False, ~joined])


def correlation_factors(residuals: Visibilities) -> dict[int, float]:
    """`NoiseModel.correlated`, from whole spectra whose weights are true of each row alone."""
    order, spectrum = in_spectra(residuals)
    white, windows = (residuals.vis * np.sqrt(residuals.weight))[order], residuals.windows[order]
    white = np.where(np.abs(white) ** 2 < OUTLIER_CHI2, white, 0)
    factors = {
        window: _correlation_factor(white[windows == window], spectrum[windows == window])
        for window in np.unique(windows).tolist()
    }
    return factors if set(factors.values()) != {1} else {}


def _correlation_factor(white: np.ndarray, spectrum: np.ndarray) -> float:
    def at(lag: int) -> tuple[float, int]:
        paired = spectrum[lag:] == spectrum[:-lag]
        return float(np.vdot(white[lag:][paired], white[:-lag][paired]).real), int(paired.sum())

    def significant(product: float, pairs: int) -> bool:
        return product > _SIGNIFICANT * math.sqrt(2 * pairs)

    product, pairs = np.sum([at(_LONGEST_LAG + lag) for lag in range(1, 1 + _LONGEST_LAG)], 0)
    # Sums over several lags of correlated noise scatter about twice as much.
    common = product / pairs if significant(product / 2, pairs) else 0.0
    power, shared = float(np.vdot(white, white).real), 0.0
    for lag in range(1, 1 + _LONGEST_LAG):
        product, pairs = at(lag)
        if not significant(product - common * pairs, pairs):
            break
        shared += 2 * (product - common * pairs)
    return math.sqrt(1 + shared / power) if shared else 1.0


def thermal_share(residuals: Visibilities, signal: np.ndarray, spare: np.ndarray) -> float:
    """The thermal σ over the σ that the weights claim; 1 unless it is significantly less.

    Calibration errors grow with the `signal`, and missing sky is alike in neighbouring rows. So
    it is measured on the fainter half of the rows, from their differences in the uv plane.
    `spare` is what the fit leaves of each row's χ² of 2.
    """
    order, spectrum = in_spectra(residuals)
    # A channel of each spectrum, since its others may share its noise.
    starts, counts = np.unique(spectrum, return_index=True, return_counts=True)[1:]
    rows = order[starts + np.arange(len(starts)) % counts]
    rows = rows[np.argsort(np.abs(signal[rows]), kind="stable")[: len(rows) // 2]]
    if len(rows) < 50:
        return 1.0
    places = np.stack([residuals.u, residuals.v], 1)
    some = rows[:: 1 + len(rows) // _JUDGED_ROWS]
    others = rows[KDTree(places[rows]).query(places[some], [2])[1][:, 0]]
    chi2 = np.abs(residuals.vis[some] - residuals.vis[others]) ** 2
    chi2 /= 1 / residuals.weight[some] + 1 / residuals.weight[others]
    chi2 = chi2[(chi2 > 0) & (chi2 < OUTLIER_CHI2)] * (2 / spare[rows].mean())
    # A pair is often counted from both its ends.
    lower = len(chi2) and chi2.mean() / 2 < 1 - _SIGNIFICANT * math.sqrt(2 / len(chi2))
    return math.sqrt(chi2.mean() / 2) if lower else 1.0
