"""The share of injected points that were found, against their flux and radius."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from scipy import stats

from scoreimg.options.injection import InjectionOptions
from scoreimg.products.figure import Picture
from scoreimg.products.plan import Plan
from scoreimg.products.report import Section, write_report
from scoreimg.runtime.files import Inputs, Result
from scoreimg.sky import ARCSEC

SIGMAS = (3, 4, 5, 6, 8, 12, 20)
"""The fluxes, over the noise where the image is deepest."""
POINT = np.dtype([("flux_jy", "<f8"), ("radius_rad", "<f8"), ("found", "<f8")])
_RINGS = 4
_COMPLETE = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Result):
    FILES = ("recovery.csv", "recovery.pdf", "summary.json", "report.html")

    points: np.ndarray
    """A `POINT` for each that was injected. Radii are from the image's centre."""
    reach_rad: float
    plan: Plan
    settings: InjectionOptions

    @property
    def inputs(self) -> Inputs:
        return self.plan.observation.paths

    @property
    def verdict(self) -> str:
        points, found = self.points, f"{self.points['found'].sum():.0f} of {len(self.points)}"
        for flux_jy in np.unique(points["flux_jy"]):
            if (share := points["found"][points["flux_jy"] == flux_jy].mean()) >= _COMPLETE:
                return (
                    f"{found} points were found; {share:.0%} of those of {1e3 * flux_jy:.3g} mJy."
                )
        return f"{found} points were found, and under {_COMPLETE:.0%} at every flux."

    @property
    def in_brief(self) -> str:
        return self.verdict

    def table(self) -> Table:
        """A row for each flux in each ring, with Wilson's 68% interval."""
        points, width, rows = self.points, self.reach_rad / _RINGS, []
        cells = np.stack([points["radius_rad"] // width, points["flux_jy"]], 1)
        for ring, flux_jy in np.unique(cells, axis=0):
            found = points["found"][(cells == (ring, flux_jy)).all(1)]
            low, high = stats.binomtest(int(found.sum()), len(found)).proportion_ci(0.68, "wilson")
            radii = (ring + np.arange(2)) * width / ARCSEC
            rows.append([*radii, flux_jy, len(found), found.mean(), low, high])
        names = "inner_arcsec outer_arcsec flux_jy injected share_found share_16 share_84"
        return Table(rows=rows, names=names.split())

    def summary(self) -> dict[str, Any]:
        return {
            "injected": len(self.points),
            "found": int(self.points["found"].sum()),
            "point_source_noise_jy": self.plan.noise_jy,
            "settings": self.settings.model_dump(mode="json"),
        }

    def plot(self) -> Picture:
        figure = Picture(figsize=(6, 4), dpi=150, layout="constrained")
        axes = figure.add_subplot(xlabel="Flux (mJy)", ylabel="Share found", ylim=(-0.03, 1.03))
        for ring in self.table().group_by("inner_arcsec").groups:
            name, flux = "{:.2g}″ to {:.2g}″".format(*ring[0]), 1e3 * ring["flux_jy"]
            axes.plot(flux, ring["share_found"], "o-", label=name)
            axes.fill_between(flux, ring["share_16"], ring["share_84"], alpha=0.15)
        axes.legend(title="From the centre")
        return figure

    def write(self, scratch: Path) -> None:
        self.table().write(scratch / "recovery.csv")
        (figure := self.plot()).savefig(scratch / "recovery.pdf")
        caption = "The share of added points that imaging lists unasked, with 68% intervals."
        sections = [Section("Recovery", caption, figure)]
        write_report(scratch, "Injected points", self.summary(), sections, [self.verdict])
