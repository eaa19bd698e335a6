"""The pictures of an imaging run."""

import numpy as np
from matplotlib.figure import Figure

from scoreimg.analysis.fit import Fit
from scoreimg.products.panels import Panel, draw_panels, sky_panels
from scoreimg.products.plan import Plan
from scoreimg.products.report import Section


def report_sections(
    samples: np.ndarray, dirty: np.ndarray, restored: np.ndarray, plan: Plan, fit: Fit
) -> list[Section]:
    drawn = sky_panels({f"Sample {n}": x for n, x in enumerate(samples[:3])}, plan.sky)
    clean = [
        Panel("Dirty image", 1e3 * dirty, "mJy/beam", signed=True),
        Panel("Restored", 1e3 * restored, "mJy/beam"),
        Panel("Residual", fit.residual / plan.noise_jy, "σ", signed=True),
    ]
    return [
        Section(
            "Samples",
            "Each is a sky that the data and the prior allow. Trust what they share.",
            draw_panels(drawn, plan.sky),
        ),
        Section(
            "As CLEAN would show it",
            "The residual is the dirty image less the posterior mean's. It should look like noise.",
            draw_panels(clean, plan.sky),
        ),
        Section(
            "Visibilities",
            "The calibrated real part about the image's centre, and χ² against the thermal noise, "
            "which should be near 1 in each bin.",
            _visibility_plot(fit),
        ),
    ]


def _visibility_plot(fit: Fit) -> Figure:
    figure = Figure(figsize=(8, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    curve = fit.curve
    above.errorbar(curve.baseline / 1e3, curve.data, curve.error, fmt="k.", label="data")
    above.plot(curve.baseline / 1e3, curve.models.T, "C1", lw=0.7)[0].set_label("samples")
    above.set(ylabel="Real part (Jy)", xscale="log")
    above.legend()
    below.errorbar(fit.baseline / 1e3, fit.chi2_by_baseline, fit.chi2_error, fmt="ko")
    below.axhline(1, color="grey")
    below.set(xlabel="Baseline (kλ)", ylabel="χ² per datum")
    return figure
