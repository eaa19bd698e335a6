"""The result of a coverage test, and the files that it becomes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scoreimg.analysis.coverage import FLUXES, Calibration
from scoreimg.products.report import Section, write_report
from scoreimg.runtime.files import Result

_CAPTION = (
    "Left: TARP, with its bootstrap band; a calibrated sampler stays inside the grey one. Right: "
    "the truth's rank among the samples, which should be flat: a U is too narrow, a hump too wide."
)


@dataclass(frozen=True, repr=False)
class Coverage(Result):
    FILES = ("coverage.png", "summary.json", "report.html")

    calibration: Calibration
    run: dict[str, Any]

    @property
    def in_brief(self) -> str:
        return self.calibration.verdict

    def summary(self) -> dict[str, Any]:
        return {**self.calibration.summary(), **self.run}

    def write(self, scratch: Path) -> None:
        figure = _plot(self.calibration)
        figure.savefig(scratch / "coverage.png")
        sections = [Section("Calibration", _CAPTION, figure)]
        write_report(scratch, "Coverage", self.summary(), sections, [self.calibration.verdict])


def _plot(calibration: Calibration) -> Figure:
    figure = Figure(figsize=(11, 5), layout="constrained")
    panels = figure.subplot_mosaic([["tarp", "tarp", *FLUXES[:2]], ["tarp", "tarp", *FLUXES[2:]]])
    axes = panels["tarp"]
    allowed = next(iter(calibration.tarp.values())).allowed
    axes.fill_between([0, 1], [-allowed, 1 - allowed], [allowed, 1 + allowed], color="0.88")
    axes.plot([0, 1], [0, 1], "k:")
    for name, tarp in calibration.tarp.items():
        axes.plot(tarp.credibility, tarp.coverage, label=name)
        low, high = tarp.bootstrap_band
        axes.fill_between(tarp.credibility, low, high, alpha=0.25)
    axes.set(xlabel="credibility", ylabel="coverage", xlim=(0, 1), ylim=(0, 1), title="TARP")
    axes.legend()
    for name in FLUXES:
        histogram = calibration.beyond_ties[name].histogram
        panels[name].bar(np.arange(len(histogram)), histogram, 1)
        panels[name].axhline(1 / len(histogram), color="k", linestyle=":")
        panels[name].set(title=name, xlabel="rank of the truth")
    return figure
