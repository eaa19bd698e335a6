"""Open what any command has saved."""

import json
import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from scoreimg.analysis.resolution import Beam
from scoreimg.errors import ScoreimgError, check_format, reading, reading_whole
from scoreimg.products.figure import Picture, View, journal_figure
from scoreimg.products.fits import sky_of, target_of
from scoreimg.products.report import RESULT_FORMAT
from scoreimg.sky import Sky


class Saved:
    """Each FITS file is an attribute that gives its array, each CSV file one that gives a table,
    and each result in a folder within gives that result.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __repr__(self) -> str:
        return f"<{type(self).__name__} in {self.folder}: {', '.join(self._parts)}>"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._parts]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "folder" or not (path := self._parts.get(name)):
            raise AttributeError(f"the result has no {name!r}")
        if path.is_dir():
            return load(path)
        with reading_whole(path, "a part of a result"):
            if path.suffix == ".csv":
                return Table.read(path, encoding="utf-8")
            # Samples are read as they are touched, and so keep FITS's order of bytes.
            return fits.getdata(path) if name == "samples" else fits.getdata(path).astype("f4")

    def summary(self) -> dict[str, Any]:
        if not (path := self.folder / "summary.json").exists():
            return {}
        with reading(path, "a summary"):
            summary = json.loads(path.read_text(encoding="utf-8"))
            check_format(summary["format"], RESULT_FORMAT)
            return summary

    @property
    def notes(self) -> list[str]:
        return self.summary().get("notes", [])

    @property
    def _parts(self) -> dict[str, Path]:
        paths = sorted(self.folder.iterdir())
        return {x.stem: x for x in paths if x.suffix in (".fits", ".csv") or _is_a_result(x)}

    def _header(self, name: str) -> fits.Header:
        with reading(path := self.folder / f"{name}.fits", "an image"):
            return fits.getheader(path)


class SavedSamples(Saved):
    @cached_property
    def sky(self) -> Sky:
        return sky_of(self._header("samples"))

    @cached_property
    def maps(self) -> np.ndarray:
        """(sample, y, x): one image of each."""
        return self.samples

    def plot(self, unit: str = "jansky") -> Picture:
        """The mean and its error, in Jy per square arcsecond or in "kelvin"."""
        return journal_figure(self._view(), unit)

    def _view(self) -> View:
        header = self._header("samples")
        return View(self.maps, self.sky, header.get("RESTFRQ"), target_of(header).name)


class SavedMovie(SavedSamples):
    @cached_property
    def mjd(self) -> np.ndarray:
        return self._frames["MJD"].astype(float)

    @cached_property
    def maps(self) -> np.ndarray:
        """Averaged over the bands, and over the frames that hold data."""
        seen = self.samples[..., self._frames["VISIBILITIES"] > 0, :, :]
        return seen.mean(tuple(range(1, seen.ndim - 2)))

    @property
    def _frames(self) -> np.ndarray:
        return fits.getdata(self.folder / "mean.fits", "FRAMES")

    def _view(self) -> View:
        return super()._view()._replace(frequency_hz=np.mean(self.summary()["bands_hz"]))


class SavedImage(SavedSamples):
    @property
    def wcs(self) -> WCS:
        """Of the two axes of the sky."""
        return WCS(self._header("samples"), fix=False, naxis=2)

    @property
    def flux_jy(self) -> np.ndarray:
        """The total flux of each sample."""
        return self.samples.sum((-2, -1), dtype=float)

    @cached_property
    def beam(self) -> Beam:
        """The naturally weighted one."""
        header, degrees = self._header("residual"), math.degrees(self.sky.pixel_rad)
        return Beam.of(header["BMAJ"] / degrees, header["BMIN"] / degrees, header["BPA"])

    @property
    def noise_jy(self) -> float:
        return self.summary()["point_source_noise_jy"]

    def _view(self) -> View:
        noise_jy = getattr(self, "sensitivity", self.noise_jy)
        return super()._view()._replace(beam=self.beam, noise_jy=noise_jy)


class SavedCube(SavedImage):
    @property
    def velocities_kms(self) -> np.ndarray:
        return self.spectrum["velocity_kms"].value

    @property
    def width_kms(self) -> float:
        return self.summary()["channel_width_kms"]

    @property
    def spectra_jy(self) -> np.ndarray:
        """(sample, channel): the flux in the field."""
        return self.flux_jy

    @property
    def line_flux_jy_kms(self) -> np.ndarray:
        return self.maps.sum((1, 2))

    @cached_property
    def summed(self) -> np.ndarray:
        """A mask of the channels that the line's flux and moments are taken over."""
        line = self.spectrum["in_line"].value > 0
        return line if line.any() else np.isfinite(self.spectrum["noise_jy"].value)

    @cached_property
    def maps(self) -> np.ndarray:
        """Moment 0 of each sample, in Jy/pixel km/s."""
        planes = (self.samples[:, channel] for channel in np.flatnonzero(self.summed))
        return sum(planes, np.zeros(1)) * self.width_kms

    def _view(self) -> View:
        view, spread = super()._view(), self.width_kms * math.sqrt(self.summed.sum())
        return view._replace(noise_jy=view.noise_jy * spread, suffix=" km/s")


_KIND_OF = {"spectrum.csv": SavedCube, "median.fits": SavedImage, "std.fits": SavedMovie}


def load(folder: str | Path) -> Saved:
    """The result that a command, or a result's `save`, wrote to `folder`."""
    if not _is_a_result(folder := Path(folder)):
        raise ScoreimgError(f"{folder}: holds no summary.json; give a command's --out folder")
    saved = next((x for name, x in _KIND_OF.items() if (folder / name).exists()), Saved)(folder)
    saved.summary()
    return saved


def _is_a_result(folder: Path) -> bool:
    return (folder / "summary.json").exists() or (folder / "truth.fits").exists()
