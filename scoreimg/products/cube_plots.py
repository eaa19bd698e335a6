"""The pictures of a line's cube."""

import numpy as np
from matplotlib.figure import Figure

from scoreimg.products.panels import Panel, draw_panels, sky_panels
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
    channels = sky_panels({f"{kms[n]:.5g} km/s": samples[:, n].mean(0) for n in shown}, sky)
    _, speed, width, top = (maps.mean(0) for maps in moments.values())
    middle = float(np.average(kms[line], weights=np.abs(spectra_jy.mean(0)[line]) + 1e-30))
    errors = [each.std(0, ddof=1) for each in moments.values()]
    maps = [
        Panel(f"Moment 1 − {middle:.5g} km/s", speed - middle, "km/s", signed=True),
        Panel("Moment 2", width, "km/s"),
        *sky_panels({"Peak": top}, sky),
        *(Panel("Its error", each, "km/s") for each in errors[1:3]),
        *sky_panels({"Its error": errors[3]}, sky),
    ]
    return [
        Section(
            "Moments",
            "The mean and the scatter of each sample's own map. Velocities are blank where "
            "no channel reaches 3σ.",
            draw_panels(maps, sky, 3),
        ),
        Section(
            "Spectrum",
            "With 1σ errors. The shaded channels may hold the line.",
            spectrum_plot(kms, spectra_jy, line),
        ),
        Section(
            "Channel maps",
            "The posterior mean of the line, without the continuum.",
            draw_panels(channels, sky),
        ),
    ]


def spectrum_plot(kms: np.ndarray, spectra_jy: np.ndarray, line: np.ndarray) -> Figure:
    """`line` picks the channels to shade."""
    figure = Figure(figsize=(8, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.axvspan(kms[line][0], kms[line][-1], color="0.93")
    axes.axhline(0, color="grey", lw=0.7)
    axes.errorbar(
        kms, spectra_jy.mean(0), spectra_jy.std(0, ddof=1), fmt="k-", drawstyle="steps-mid", lw=1
    )
    axes.set(xlabel="Velocity (km/s)", ylabel="Flux (Jy)")
    return figure
