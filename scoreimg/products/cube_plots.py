"""The pictures of a line's cube."""

import numpy as np
from matplotlib.figure import Figure

from scoreimg.products.panels import Panel, draw_panels
from scoreimg.products.report import Section
from scoreimg.sky import Sky

_SHOWN = 12  # channels


def cube_sections(
    samples: np.ndarray,
    line: np.ndarray,
    kms: np.ndarray,
    spectra_jy: np.ndarray,
    moments: dict[str, np.ndarray],
    sky: Sky,
) -> list[Section]:
    """`line` holds the numbers of its channels."""
    shown = np.unique(line[np.linspace(0, len(line) - 1, _SHOWN).round().astype(int)])
    means = 1e3 * np.array([samples[:, channel].mean(0) for channel in shown])
    peak, signed = float(np.abs(means).max()), bool(-means.min() > 0.2 * means.max())
    channels = [
        Panel(f"{x:.5g} km/s", mean, "mJy/pixel", peak, signed)
        for x, mean in zip(kms[shown], means, strict=True)
    ]
    flux, speed, width, top = (maps.mean(0) for maps in moments.values())
    middle = float(np.average(kms[line], weights=np.abs(spectra_jy.mean(0)[line]) + 1e-30))
    maps = [
        Panel("Moment 0", 1e3 * flux, "mJy/pixel km/s", signed=signed),
        Panel(f"Moment 1 − {middle:.5g} km/s", speed - middle, "km/s", signed=True),
        Panel("Moment 2", width, "km/s"),
        Panel("Peak", 1e3 * top, "mJy/pixel", signed=signed),
    ]
    scales = (1e3, 1, 1, 1e3)
    errors = [
        Panel("Its error", scale * each.std(0, ddof=1), panel.unit)
        for panel, each, scale in zip(maps, moments.values(), scales, strict=True)
    ]
    figure = Figure(figsize=(8, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(kms[line[0]], kms[line[-1]], color="0.93")
    axes.axhline(0, color="grey", lw=0.7)
    axes.errorbar(
        kms, spectra_jy.mean(0), spectra_jy.std(0, ddof=1), fmt="k-", drawstyle="steps-mid", lw=1
    )
    axes.set(xlabel="Velocity (km/s)", ylabel="Flux in the field (Jy)")
    return [
        Section(
            "Moments",
            "The mean and the scatter of each sample's own map. Velocities are blank where "
            "no channel reaches 3σ.",
            draw_panels(maps + errors, sky),
        ),
        Section("Spectrum", "With 1σ errors. The shaded channels may hold the line.", figure),
        Section(
            "Channel maps",
            "The posterior mean of the line, without the continuum.",
            draw_panels(channels, sky),
        ),
    ]
