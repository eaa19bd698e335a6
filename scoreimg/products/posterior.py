"""The result of imaging, and the files that it becomes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from scoreimg.analysis.fit import Fit
from scoreimg.files import check_writable, staged
from scoreimg.planning.plan import Plan
from scoreimg.products.fits import image_hdu
from scoreimg.products.posterior_plots import report_sections
from scoreimg.products.report import write_report
from scoreimg.sky import Sky

FILES = (
    "samples.fits",
    "median.fits",
    "spread.fits",
    "residual.fits",
    "summary.json",
    "report.html",
)


@dataclass(frozen=True, eq=False)
class Posterior:
    samples: np.ndarray
    """(sample, y, x), in Jy/pixel."""
    plan: Plan
    fit: Fit
    run: dict[str, Any]
    """How the samples were made, for summary.json."""

    @property
    def sky(self) -> Sky:
        return self.plan.sky

    @cached_property
    def median(self) -> np.ndarray:
        return np.median(self.samples, 0)

    @cached_property
    def spread(self) -> np.ndarray:
        """The 84th minus the 16th percentile."""
        # With Weibull's plotting positions the range holds 68% even when samples are few.
        low, high = np.quantile(self.samples, [0.16, 0.84], axis=0, method="weibull")
        return high - low

    @property
    def flux_jy(self) -> np.ndarray:
        """The total flux of each sample."""
        return self.samples.sum((1, 2), dtype=float)

    @property
    def notes(self) -> list[str]:
        flux = f"Total flux: {self.flux_jy.mean():.5g} ± {self.flux_jy.std(ddof=1):.2g} Jy."
        return [self.fit.verdict, *self.plan.notes, flux]

    def summary(self) -> dict[str, Any]:
        flux = {"mean": self.flux_jy.mean(), "std": self.flux_jy.std(ddof=1)}
        fit = self.fit.summary()
        return {**self.plan.summary(), "total_flux_jy": flux, "fit": fit, **self.run}

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        check_writable(Path(folder), FILES, overwrite)
        with staged(Path(folder)) as scratch:
            self.write(scratch)

    def write(self, scratch: Path) -> None:
        """Write the files of FILES, with no check of what is there."""
        sky, target = self.sky, self.plan.vis.target
        for name in ("samples", "median", "spread"):
            image_hdu(getattr(self, name), sky, target).writeto(scratch / f"{name}.fits")
        image_hdu(self.fit.residual, sky, target, "Jy/beam").writeto(scratch / "residual.fits")
        sections = report_sections(self.samples, self.median, self.spread, self.plan, self.fit)
        title = f"Posterior images of {target.name}" if target.name else "Posterior images"
        write_report(scratch, title, self.summary(), sections, self.notes)
