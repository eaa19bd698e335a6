"""The result of `scoreimg.movie`, and the files that it saves."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from scoreimg.analysis.movie import MovieAnalysis
from scoreimg.products.ehtim import write_movie
from scoreimg.products.figure import Picture, View, journal_figure
from scoreimg.products.fits import image_hdu
from scoreimg.products.movie_report import ANIMATION, movie_sections
from scoreimg.products.report import write_report
from scoreimg.runtime.files import Result
from scoreimg.sky import UAS
from scoreimg.vlbi.features import Region, half_flux_diameter, reaches_edge
from scoreimg.vlbi.fit import SAME_IMAGE

_POOR_CHI2 = 1.5


class Movie(MovieAnalysis, Result):
    FILES = (
        *("mean.fits", "std.fits", "samples.fits", "still.fits", "movie.hdf5", "figure.pdf"),
        *(ANIMATION, "summary.json", "report.html"),
    )

    __repr__ = Result.__repr__

    @property
    def in_brief(self) -> str:
        count, frames = self.samples.shape[:2]
        return f"{count} samples of {frames} frames of {self.sky}, with χ² = {self.chi2:.2f}"

    def plot(self, unit: str = "jansky") -> Picture:
        """The mean over the frames with data, and its error, in Jy/mas² or in "kelvin"."""
        hz, name = float(self.layout.frequency_hz.mean()), self.closures.vis.target.name
        return journal_figure(View(self.steady, self.sky, hz, name), unit)

    @cached_property
    def summary(self) -> dict[str, Any]:
        posterior, closures = self.posterior, self.closures
        residuals = {"amplitude": posterior.amplitude_residuals, "phase": posterior.phase_residuals}
        sizes = np.array([half_flux_diameter(image, self.sky) / UAS for image in self.steady])
        return {
            "source": closures.vis.target.name,
            "seed": self.settings.seed,
            "settings": self.settings.model_dump(mode="json"),
            "flux_jy": posterior.flux_jy,
            "frames": len(self.mjd),
            "bands_hz": self.layout.frequency_hz.tolist(),
            "resolution_uas": self.layout.resolution_rad / UAS,
            "half_flux_diameter_uas": {"mean": sizes.mean(), "std": sizes.std(ddof=1)},
            "fit": {
                "chi2": self.chi2,
                **{f"chi2_{kind}": float(np.mean(r**2)) for kind, r in residuals.items() if r.size},
                "chi2_of_mean_movie": posterior.mean_movie_chi2,
                "agreement_of_starts": self.agreement,
                "modes": self.modes,
                "averaged_visibilities": len(closures.vis),
                "closure_amplitudes": len(closures.amplitude),
                "closure_phases": len(closures.phase),
            },
            "rings": {
                f"night {number}": {
                    "mjd": night.mjd,
                    "share_of_samples": night.ring.share,
                    **{name: each._asdict() for name, each in night.ring.estimates().items()},
                }
                for number, night in enumerate(self.nights, start=1)
                if night.ring
            },
            "features": {
                str(number): self._describe(region)
                for number, region in enumerate(self.features, start=1)
            },
        }

    @property
    def warnings(self) -> list[str]:
        """What makes this result doubtful."""
        found = []
        if self.chi2 > _POOR_CHI2:
            found.append(
                f"χ² is {self.chi2:.2f}, so the movie does not fit the closures. Try a wider field "
                "(--pixel and --size), more --starts or --iterations, or a larger --floor."
            )
        if self.modes > 1:
            found.append(f"{self.modes} different images fit alike. The samples hold them all.")
        elif self.agreement < SAME_IMAGE:
            found.append(
                f"Other starts found other images (correlation {self.agreement:.2f}), and the "
                "uncertainties cover this one only. Compare runs with several values of --seed."
            )
        if reaches_edge(self.steady.mean(0)):
            found.append("Bright emission reaches the edge. Widen the field (--pixel and --size).")
        if len(self.closures) < 30:
            found.append(f"There are only {len(self.closures)} closures: the prior dominates.")
        return found

    def write(self, scratch: Path) -> None:
        samples = self.posterior.samples if len(self.layout.frequency_hz) > 1 else self.samples
        target = self.closures.vis.target
        verdict = self.warnings or [f"The movie fits the closures (χ² = {self.chi2:.2f})."]
        notes = [*verdict, "Closures do not fix the position: the source is centred."]
        if shares := [night.ring.share for night in self.nights if night.ring]:
            each = ", ".join(f"{share:.0%}" for share in shares)
            notes.append(f"The share of samples that have a ring, on the nights with one: {each}.")
        if self.settings.flux is None:
            notes.append(
                f"Closures do not fix the flux: each frame has the {self.posterior.flux_jy:.3g} "
                "Jy that the amplitudes suggest, which is only as good as their calibration."
            )
        frames = {"MJD": self.mjd, "VISIBILITIES": np.bincount(self.layout.frame)}
        tables = {"FRAMES": frames, "BANDS": {"FREQUENCY_HZ": self.layout.frequency_hz}}
        for name, cube in (("mean", self.mean), ("std", self.std), ("samples", samples)):
            extensions = [fits.BinTableHDU(Table(v), name=key) for key, v in tables.items()]
            file = fits.HDUList([image_hdu(cube, self.sky, target), *extensions])
            file.writeto(scratch / f"{name}.fits")
        hz = float(self.layout.frequency_hz.mean())
        still = image_hdu(self.steady.mean(0), self.sky, target)
        still.header.update(FREQ=hz, MJD=float(self.mjd[self.layout.frame].mean()))
        still.writeto(scratch / "still.fits")
        write_movie(scratch / "movie.hdf5", self.mean, self.mjd, self.sky, hz, target.name)
        self.plot().savefig(scratch / "figure.pdf")
        title = f"Movie of {target.name or 'an unnamed source'}"
        write_report(scratch, title, self.summary, movie_sections(self, scratch), notes)

    def _describe(self, region: Region) -> dict[str, float]:
        flux, excess = region.flux(self.steady, self.sky), region.excess(self.steady, self.sky)
        return {
            "east_uas": region.east_rad / UAS,
            "north_uas": region.north_rad / UAS,
            "flux_jy": float(flux.mean()),
            "flux_std_jy": float(flux.std(ddof=1)),
            "significance": float(excess.mean() / excess.std(ddof=1)),
        }
