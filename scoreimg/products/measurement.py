"""Measurements in regions, and the table and the figure that they become."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from scoreimg.analysis.intervals import mean_and_std, with_error
from scoreimg.analysis.photometry import Aperture, DataFlux
from scoreimg.options.measure import MeasureOptions
from scoreimg.products.cube_plots import spectrum_plot
from scoreimg.products.figure import CAPTION, Picture, outline
from scoreimg.products.report import Section, write_report
from scoreimg.products.saved import SavedCube, SavedImage
from scoreimg.runtime.files import Inputs, Result
from scoreimg.sky import ARCSEC

SHARES = (0.68, 0.9)
_SHAPES = ("east_arcsec", "north_arcsec", "r68_arcsec", "r90_arcsec")
_DETECTED = 3.0  # σ
_TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX |= {"±": r"$\pm$", "<": "$<$", ">": "$>$", "″": "$''$"}


class Measured(NamedTuple):
    """One region, in each sample. A cube's fluxes are the line's, in Jy km/s."""

    aperture: Aperture
    flux: np.ndarray
    peak: np.ndarray
    """Per beam."""
    by_the_data: DataFlux | None
    spectra_jy: np.ndarray | None
    """A cube's, (sample, channel)."""
    shapes_rad: np.ndarray | None = None
    """(sample, 4): the centroid East and North of the image's centre, R68 and R90."""

    @property
    def data_flux(self) -> dict[str, float] | None:
        data = self.by_the_data
        return data and {"mean": float(self.flux.mean() + data.excess_jy), "std": data.noise_jy}

    @property
    def is_detected(self) -> bool:
        """A prior keeps a flux above zero and its spread small, so the data must agree."""
        return all(x["mean"] > _DETECTED * x["std"] for x in self._estimates)

    @property
    def upper_limit(self) -> float | None:
        limits = (max(x["mean"], 0) + _DETECTED * x["std"] for x in self._estimates)
        return None if self.is_detected else max(limits)

    @property
    def _estimates(self) -> list[dict[str, float]]:
        return [x for x in (mean_and_std(self.flux), self.data_flux) if x]


@dataclass(frozen=True, eq=False, repr=False)
class Measurement(Result):
    FILES = ("table.csv", "table.tex", "spectra.csv", "figure.pdf", "summary.json", "report.html")

    saved: SavedImage
    regions: list[Measured]
    settings: MeasureOptions

    def __repr__(self) -> str:
        return "\n".join(self._shown().pformat())

    @property
    def inputs(self) -> Inputs:
        return (self.settings.region,)

    @property
    def notes(self) -> list[str]:
        unit, notes = "mJy km/s" if self._cube else "mJy", [self.saved.notes[0]]
        for name, flux, data, limit, *_ in self._shown().iterrows():
            by_data = f"; by the data alone, {data}" if data else ""
            below = f". It is not detected, and under {limit} at 3σ" if limit else ""
            notes.append(f"{name}: {flux} {unit}{by_data}{below}.")
        if not self.regions[0].by_the_data:
            notes.append("This result has no dirty_beam.fits, so its limits rest on the prior.")
        return [*notes, "The error of the overall flux scale comes on top of these."]

    def summary(self) -> dict[str, Any]:
        regions = [self._described(each) for each in self.regions]
        return {"regions": regions, "settings": self.settings.model_dump(mode="json")}

    def table(self) -> Table:
        """A row for each region, and two columns for each value with an error."""
        rows: list[dict[str, Any]] = [{} for _ in self.regions]
        for row, region in zip(rows, map(self._described, self.regions), strict=True):
            for key, value in region.items():
                if isinstance(value, dict):
                    row |= {key: value["mean"], f"{key}_error": value["std"]}
                elif value is not None:
                    row[key] = value
        return Table(rows)

    def plot(self) -> Picture:
        figure = self.saved.plot(self.settings.unit)
        for each in self.regions if self.settings.region else ():
            outline(figure, self.saved.sky, each.aperture.weights, each.aperture.name)
        return figure

    def write(self, scratch: Path) -> None:
        self.table().write(scratch / "table.csv")
        shown, figure = self._shown(), self.plot()
        texts = [list(map(_tex, column)) for column in shown.columns.values()]
        Table(texts, names=list(map(_tex, shown.colnames))).write(scratch / "table.tex")
        figure.savefig(scratch / "figure.pdf")
        sections = [Section("The regions", CAPTION, figure)]
        if cube := self._cube:
            columns = {"velocity_kms": cube.velocities_kms}
            for number, each in enumerate(self.regions, 1):
                assert each.spectra_jy is not None
                columns[f"flux_{number}_jy"] = each.spectra_jy.mean(0)
                columns[f"flux_{number}_jy_error"] = each.spectra_jy.std(0, ddof=1)
                plot = spectrum_plot(cube.velocities_kms, each.spectra_jy, cube.summed)
                sections.append(Section(each.aperture.name, "Its spectrum, with 1σ errors.", plot))
            Table(columns).write(scratch / "spectra.csv")
        rows = [shown.colnames, *shown.iterrows()]
        write_report(scratch, "Measurements", self.summary(), sections, self.notes, rows)

    @property
    def _cube(self) -> SavedCube | None:
        return self.saved if isinstance(self.saved, SavedCube) else None

    def _described(self, region: Measured) -> dict[str, Any]:
        unit, shapes = "jy_kms" if self._cube else "jy", region.shapes_rad
        found: dict[str, Any] = {"name": region.aperture.name}
        if cube := self._cube:
            found["flux_jy"] = mean_and_std(region.flux / cube.width_kms / cube.summed.sum())
        found |= {
            f"flux_{unit}": mean_and_std(region.flux),
            f"data_flux_{unit}": region.data_flux,
            f"upper_limit_{unit}": region.upper_limit,
            f"peak_{unit}_per_beam": mean_and_std(region.peak),
        }
        for n, name in enumerate(_SHAPES):
            found[name] = None if shapes is None else mean_and_std(shapes[:, n] / ARCSEC)
        return found

    def _shown(self) -> Table:
        """As a paper prints it."""
        unit, rows = "mJy km/s" if self._cube else "mJy", []
        for each in self.regions:
            fluxes = mean_and_std(each.flux), each.data_flux, mean_and_std(each.peak)
            flux, data, peak = (
                with_error(1e3 * x["mean"], 1e3 * x["std"]) if x else "" for x in fluxes
            )
            limit = _rounded_up(1e3 * each.upper_limit) if each.upper_limit else ""
            radii = map(self._described(each).get, _SHAPES[2:])
            sizes = (with_error(x["mean"], x["std"]) if x else "" for x in radii)
            rows.append([each.aperture.name, flux, data, limit, peak, *sizes])
        names = [f"{name} ({unit})" for name in ("Flux", "By the data", "3 sigma limit")]
        return Table(
            rows=rows, names=["Region", *names, f"Peak ({unit}/beam)", "R68 (″)", "R90 (″)"]
        )


def _rounded_up(limit: float) -> str:
    step = 10.0 ** (math.floor(math.log10(limit)) - 1)
    return f"{math.ceil(limit / step) * step:g}"


def _tex(text: str) -> str:
    return re.sub(r"[\\~^±<>″&%$#_{}]", lambda found: _TEX.get(found[0], f"\\{found[0]}"), text)
