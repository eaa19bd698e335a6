"""Check that the samples fit the data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from scoreimg.planning.plan import Plan
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import predict

_BINS, _CURVE_BINS_AN_E_FOLD = 12, 15
_CHECKED_SAMPLES = 8
_SIGNIFICANT = 6.0  # σ; noise alone stays below it, even over a million pixels
_TOLERATED_CHI2 = 0.15  # real weights vary this much with baseline length


class VisibilityCurve(NamedTuple):
    """Real parts in Jy, averaged in bins of baseline length."""

    baseline: np.ndarray
    data: np.ndarray
    error: np.ndarray
    models: np.ndarray
    """(sample, bin)."""


@dataclass(frozen=True)
class Fit:
    chi2: float
    """Per real datum, averaged over the samples."""
    residual: np.ndarray
    """The dirty image of the data less the posterior mean, in Jy per dirty beam."""
    residual_peak_sigma: float
    baseline: np.ndarray
    """The mean length in each bin, in wavelengths."""
    chi2_by_baseline: np.ndarray
    chi2_error: np.ndarray
    curve: VisibilityCurve

    @property
    def disagreements(self) -> list[str]:
        """Plain statements of where the data and the model disagree; none for a good fit."""
        found = []
        if self.residual_peak_sigma > _SIGNIFICANT:
            found.append(f"the residual image reaches {self.residual_peak_sigma:.0f}σ")
        excess = self.chi2_by_baseline - 1 - _TOLERATED_CHI2 - 4 * self.chi2_error
        if excess.max() > 0:
            worst = excess.argmax()
            found.append(
                f"χ² is {self.chi2_by_baseline[worst]:.2f} on baselines near "
                f"{self.baseline[worst] / 1e3:.0f} kλ"
            )
        return found

    @property
    def verdict(self) -> str:
        if not self.disagreements:
            return f"The model fits the data (χ² = {self.chi2:.3f})."
        return (
            f"The data and the model disagree: {', and '.join(self.disagreements)}. The error "
            "bars may be too small. Look for calibration errors, or emission outside the field."
        )

    def summary(self) -> dict[str, Any]:
        return {
            "chi2": self.chi2,
            "agrees": not self.disagreements,
            "residual_peak_sigma": self.residual_peak_sigma,
            "baseline_klambda": (self.baseline / 1e3).tolist(),
            "chi2_by_baseline": self.chi2_by_baseline.tolist(),
        }


def check_fit(blocks: Iterable[np.ndarray], plan: Plan) -> Fit:
    """`blocks` hold the samples, as the dishes see them."""
    likelihood, vis = plan.likelihood, plan.vis
    total, chi2 = np.zeros((plan.sky.size,) * 2), []
    checked: list[np.ndarray] = []
    for block in blocks:
        total += block.sum(0, dtype=float)
        chi2 += likelihood.chi2(torch.from_numpy(block)).tolist()
        checked += list(block[: _CHECKED_SAMPLES - len(checked)])
    residual = likelihood.dirty_image(torch.from_numpy(total / len(chi2))).numpy()
    model = predict(np.stack(checked), plan.sky, vis.u, vis.v)
    misfit = vis.weight * (np.abs(vis.vis - model) ** 2).mean(0) / 2
    baseline = vis.baseline
    bins = np.array_split(np.argsort(baseline), min(_BINS, len(vis)))
    return Fit(
        chi2=float(np.mean(chi2)),
        residual=residual,
        residual_peak_sigma=float(np.abs(residual).max() * likelihood.total_weight**0.5),
        baseline=np.array([baseline[rows].mean() for rows in bins]),
        chi2_by_baseline=np.array([misfit[rows].mean() for rows in bins]),
        chi2_error=np.array([len(rows) ** -0.5 for rows in bins]),
        curve=_curve(vis, model),
    )


def _curve(vis: Visibilities, models: np.ndarray) -> VisibilityCurve:
    logarithm = np.log(vis.baseline.clip(vis.baseline_quantile([1e-4])[0]))
    bins = np.unique(np.floor(_CURVE_BINS_AN_E_FOLD * logarithm), return_inverse=True)[1]
    weight = np.bincount(bins, vis.weight)
    rows = (vis.baseline, vis.vis.real, *models.real)
    baseline, data, *means = (np.bincount(bins, vis.weight * row) / weight for row in rows)
    return VisibilityCurve(baseline, data, weight**-0.5, np.array(means))
