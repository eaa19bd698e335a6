"""Check that the samples fit the data, to the thermal noise."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch

from scoreimg.analysis.residuals import Pattern, patterns
from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.planning.observation import Observation
from scoreimg.planning.search import Peak
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.selfcal.samples import GainSamples
from scoreimg.sky import shown_place
from scoreimg.visibilities.table import Visibilities

CHECKED_SAMPLES = 8
_BINS, _CURVE_BINS_AN_E_FOLD = 12, 15
_SIGNIFICANT = 6.0  # σ; noise alone stays below it, even over a million pixels
_TOLERATED_CHI2 = 0.15  # real weights vary this much with baseline length
_MOST_ALLOWED = 1.5  # of the χ² in a bin, for all that wider error bars make up for it
_TOLERATED_RMS = 0.1
_TOLERATED_OUTLIERS = 0.02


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
    """The samples' squared scatter, over that of the thermal noise."""
    residual: np.ndarray
    """The dirty image of the data less the posterior mean, in Jy per dirty beam."""
    residual_peak_sigma: float
    residual_rms: float
    """Over the image's noise."""
    residual_rms_error: float
    baseline: np.ndarray
    """The mean length in each bin, in wavelengths."""
    chi2_by_baseline: np.ndarray
    chi2_error: np.ndarray
    chi2_allowed: np.ndarray
    """By the noise that the error bars assume."""
    patterns: dict[str, Pattern]
    outliers: float
    """Their share of the rows."""
    curve: VisibilityCurve
    remedy: str
    """For calibration errors."""
    beyond: Peak | None
    """The residual's extreme in the rest of the primary beam."""

    @property
    def disagreements(self) -> list[str]:
        """Plain statements of where the data and the model disagree; none for a good fit."""
        found = []
        if self.residual_peak_sigma > _SIGNIFICANT:
            found.append(f"the residual image reaches {self.residual_peak_sigma:.0f}σ")
        if self.residual_rms > 1 + max(_TOLERATED_RMS, 4 * self.residual_rms_error):
            found.append(f"the residual image's rms is {self.residual_rms:.2f} times its noise")
        if self.beyond:
            peak, floor = self.beyond
            if abs(peak.sigmas) > max(_SIGNIFICANT, floor + 0.5):
                found.append(f"the residual is {peak.sigmas:.0f}σ at {shown_place(*peak.place)}")
        if self._excess:
            found.append(f"χ² is {self.chi2:.2f} against the thermal noise, and {self._worst_bin}")
        if self.outliers > _TOLERATED_OUTLIERS:
            found.append(f"{self.outliers:.0%} of the rows are outliers")
        return found + [
            f"the residuals go by {name} (χ² {pattern.chi2:.1f}; most for {pattern.worst})"
            for name, pattern in self.patterns.items()
            if pattern.significant
        ]

    @property
    def _excess(self) -> bool:
        """Whether χ² is too high: in all, or in a bin beyond what the error bars allow for."""
        error = np.sum(self.chi2_error**-2) ** -0.5
        limits = self.chi2_allowed.clip(1, _MOST_ALLOWED) * (
            1 + _TOLERATED_CHI2 + 4 * self.chi2_error
        )
        return self.chi2 > 1 + _TOLERATED_CHI2 + 4 * error or any(self.chi2_by_baseline > limits)

    @property
    def _worst_bin(self) -> str:
        worst = self.chi2_by_baseline.argmax()
        length = self.baseline[worst] / 1e3
        return f"{self.chi2_by_baseline[worst]:.2f} on baselines near {length:.0f} kλ"

    @property
    def cause(self) -> str:
        """The likeliest, of any disagreement."""
        significant = {name for name, pattern in self.patterns.items() if pattern.significant}
        if significant - {"baseline"}:
            return f"The likely cause is calibration errors. {self.remedy}"
        if self.outliers > _TOLERATED_OUTLIERS:
            return "The likely cause is interference or corrupt rows; flag them."
        missed = "emission that the field or the prior misses; try a larger --size or more --steps"
        if "antenna" in self.patterns and not significant:
            return f"The likely cause is {missed}."
        return f"The cause may be {missed}. Or it may be calibration errors. {self.remedy}"

    @property
    def verdict(self) -> str:
        if not self.disagreements:
            verdict = f"The model fits the data (χ² = {self.chi2:.3f})."
            if any(self.chi2_by_baseline > 1 + _TOLERATED_CHI2 + 4 * self.chi2_error):
                verdict += (
                    f" χ² is {self._worst_bin}, as small and fast calibration errors would make "
                    "it; the error bars allow for that."
                )
            return verdict
        return (
            f"The data and the model disagree: {'; '.join(self.disagreements)}. The error "
            f"bars may be too small. {self.cause}"
        )

    def summary(self) -> dict[str, Any]:
        return {
            "chi2": self.chi2,
            "agrees": not self.disagreements,
            "residual_peak_sigma": self.residual_peak_sigma,
            "residual_peak_beyond_sigma": abs(self.beyond.source.sigmas) if self.beyond else 0.0,
            "residual_rms_sigma": self.residual_rms,
            "baseline_klambda": (self.baseline / 1e3).tolist(),
            "chi2_by_baseline": self.chi2_by_baseline.tolist(),
            "residuals_by": {name: each.summary() for name, each in self.patterns.items()},
        }


def check_fit(
    observation: Observation,
    field: Field,
    instrument: Instrument,
    quadratic: Quadratic,
    mean: np.ndarray,
    samples: np.ndarray,
    gains: GainSamples | None,
    gains_off: bool,
    beyond: Peak | None,
) -> Fit:
    """`mean` and a few `samples` are as the dishes see them.

    The residual image is of all the data, and the rest of their preview.
    """
    noise, rows = instrument.noise, instrument.noise.mended(observation.preview)
    ideal = models = instrument.ideal(field, samples, rows)
    if gains:
        models = ideal * np.exp(gains.terms.log_gains(rows, gains.values[:, : len(samples)]).T)
    model, alone = models.mean(0), replace(rows, weight=rows.weight / noise.variance(rows))
    trust = noise.trust(alone, model)
    # Calibration errors go with baseline length, so the thermal noise has no such factor.
    allowed = np.broadcast_to((noise.length_factor(rows) / noise.thermal) ** 2, len(rows))
    misfit = alone.weight * trust * allowed * (np.abs(rows.vis - models) ** 2).mean(0) / 2
    baseline = rows.baseline
    bins = np.array_split(np.argsort(baseline), min(_BINS, len(rows)))
    rows = noise.weighed(replace(rows, weight=rows.weight * trust))
    residual = quadratic.dirty_image(torch.from_numpy(mean)).numpy()
    white = residual * quadratic.total_weight / quadratic.diagonal.sqrt().numpy()
    found = patterns(replace(rows, vis=rows.vis - model), model, observation.schedule)
    if "antenna" not in found:
        remedy = "To have them modelled, give a file that names antennas and times."
    else:
        remedy = "Flag the worst, or look for a source that varies."
    coupling = instrument.coupling(field, rows)
    return Fit(
        chi2=float(misfit.mean()),
        residual=residual,
        residual_peak_sigma=float(np.abs(white).max()),
        residual_rms=float(np.sqrt(np.mean(white**2))),
        residual_rms_error=_rms_error(quadratic),
        baseline=np.array([baseline[each].mean() for each in bins]),
        chi2_by_baseline=np.array([misfit[each].mean() for each in bins]),
        chi2_error=np.array([len(each) ** -0.5 for each in bins]),
        chi2_allowed=np.array([allowed[each].mean() for each in bins]),
        patterns=found,
        outliers=float(np.mean(trust < 1)),
        curve=_curve(
            instrument.of_image(field, instrument.calibrated(rows)),
            ideal / coupling - field.outside(rows),
        ),
        remedy="Leave out --gains off." if gains_off and found else remedy,
        beyond=beyond,
    )


def _rms_error(quadratic: Quadratic) -> float:
    """Of the rms of a dirty image of noise, whose pixels correlate as the beam does."""
    size = quadratic.size
    pairs = size - (torch.arange(2 * size) - size).abs()
    beam = quadratic.beams.sum(0) / quadratic.total_weight
    return math.sqrt(float(pairs.double() @ beam**2 @ pairs.double()) / 2) / size**2


def _curve(vis: Visibilities, models: np.ndarray) -> VisibilityCurve:
    logarithm = np.log(vis.baseline.clip(vis.baseline_quantile([1e-4])[0]))
    bins = np.unique(np.floor(_CURVE_BINS_AN_E_FOLD * logarithm), return_inverse=True)[1]
    weight = np.bincount(bins, vis.weight)
    rows = (vis.baseline, vis.vis.real, *models.real)
    baseline, data, *means = (np.bincount(bins, vis.weight * row) / weight for row in rows)
    return VisibilityCurve(baseline, data, weight**-0.5, np.array(means))
