"""The radial profile of a disk, and the files that it becomes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from scoreimg.analysis.disk import Feature, Geometry
from scoreimg.analysis.flux import brightness_temperature
from scoreimg.analysis.intervals import mean_and_std, percentiles
from scoreimg.products.figure import Picture
from scoreimg.products.fits import StoredSamples, image_hdu
from scoreimg.products.panels import Panel, brightness_unit, draw_panels
from scoreimg.products.report import Section, summary_rows, write_report
from scoreimg.runtime.files import Result
from scoreimg.sky import ARCSEC, MAS


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Result):
    FILES = (
        "profile.csv",
        "profile.png",
        "profile.pdf",
        "asymmetry.fits",
        "asymmetry_sigma.fits",
        "summary.json",
        "report.html",
    )

    stored: StoredSamples
    geometries: list[Geometry]
    radii_rad: np.ndarray
    brightness: np.ndarray
    """(sample, radius), in Jy/sr."""
    features: list[Feature]
    asymmetry: np.ndarray
    """The mean of each sample less its own profile, in Jy/pixel."""
    asymmetry_std: np.ndarray
    aperture_jy: np.ndarray | None
    settings: dict[str, Any]

    @property
    def in_brief(self) -> str:
        rings = sum(each.kind == "ring" for each in self.features)
        return f"{rings} rings, inclined by {np.mean(self.geometries, 0)[0]:.1f}°"

    def summary(self) -> dict[str, Any]:
        inclination, angle, east, north = np.array(self.geometries).T
        fitted = {
            "inclination_deg": inclination,
            "position_angle_deg": angle,
            "centre_east_mas": east / MAS,
            "centre_north_mas": north / MAS,
        }
        if self.aperture_jy is not None:
            fitted["aperture_flux_jy"] = self.aperture_jy
        summary: dict[str, Any] = {name: mean_and_std(each) for name, each in fitted.items()}
        for kind in ("ring", "gap"):
            radii = [each.radius_rad / MAS for each in self.features if each.kind == kind]
            summary[f"{kind}_radii_mas"] = {str(n): mean_and_std(r) for n, r in enumerate(radii, 1)}
        widths = (each.width_rad / MAS for each in self.features if each.width_rad is not None)
        summary["ring_widths_mas"] = {str(n): mean_and_std(x) for n, x in enumerate(widths, 1)}
        return {**summary, "settings": self.settings}

    def table(self) -> Table:
        """The 16th, 50th and 84th percentiles at each radius."""
        bands = {"jy_per_arcsec2": percentiles(self.brightness) * ARCSEC**2}
        if frequency_hz := self.stored.frequency_hz:
            bands["kelvin"] = brightness_temperature(percentiles(self.brightness), frequency_hz)
        columns = {
            f"{unit}_{share}": band[row]
            for unit, band in bands.items()
            for row, share in enumerate((16, 50, 84))
        }
        return Table({"radius_mas": self.radii_rad / MAS, **columns})

    def write(self, scratch: Path) -> None:
        sky, target = self.stored.sky, self.stored.target
        self.table().write(scratch / "profile.csv")
        mean, sigma = self.asymmetry, self.asymmetry / self.asymmetry_std
        image_hdu(mean, sky, target).writeto(scratch / "asymmetry.fits")
        image_hdu(sigma, sky, target, "").writeto(scratch / "asymmetry_sigma.fits")
        figure = self.plot()
        figure.savefig(scratch / "profile.png")
        figure.savefig(scratch / "profile.pdf")
        unit, scale = brightness_unit(sky, np.abs(mean).max())
        panels = [
            Panel("Not axisymmetric", scale * mean, unit, signed=True),
            Panel("Its significance", sigma, "σ", signed=True),
        ]
        sections = [
            Section("Radial profile", "The median and 68% band; lines mark the rings.", figure),
            Section("Asymmetry", "Each sample less its own profile.", draw_panels(panels, sky)),
        ]
        title, summary = f"Profile of {target.name or 'the disk'}", self.summary()
        table = [("Quantity", "Mean ± error"), *summary_rows(summary | {"settings": {}})]
        write_report(scratch, title, summary, sections, table=table)

    def plot(self) -> Picture:
        table = self.table()
        labels = {
            "jy_per_arcsec2": "Brightness (Jy/arcsec²)",
            "kelvin": "Brightness temperature (K)",
        }
        units = [unit for unit in labels if f"{unit}_50" in table.colnames]
        figure = Picture(figsize=(8, 3 * len(units)), layout="constrained")
        for row, unit in enumerate(units, 1):
            axes = figure.add_subplot(
                len(units), 1, row, xlabel="Radius (mas)", ylabel=labels[unit]
            )
            axes.fill_between(
                table["radius_mas"], table[f"{unit}_16"], table[f"{unit}_84"], alpha=0.4
            )
            axes.plot(table["radius_mas"], table[f"{unit}_50"], lw=1)
            for ring in (each for each in self.features if each.kind == "ring"):
                axes.axvline(ring.radius_rad.mean() / MAS, color="grey", lw=0.5)
        return figure
