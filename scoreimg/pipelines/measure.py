"""From a saved result to measurements in regions."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg

from scoreimg.analysis.photometry import (
    Aperture,
    DataFlux,
    centroid,
    enclosing_radii,
    flux_by_the_data,
)
from scoreimg.analysis.regions import read_apertures
from scoreimg.errors import ScoreimgError
from scoreimg.options.measure import MeasureOptions
from scoreimg.products.measurement import SHARES, Measured, Measurement
from scoreimg.products.saved import SavedCube, SavedImage, load

_BLOCK = 8  # samples


def measure(folder: str | Path, **options: Any) -> Measurement:
    """Measure the image or cube that `folder` holds. `options` are those of `MeasureOptions`."""
    settings, saved = MeasureOptions.of(**options), load(folder)
    if not isinstance(saved, SavedImage):
        raise ScoreimgError(f"{folder}: holds no result of sample-posterior")
    size = saved.sky.size
    apertures = [Aperture("the field", np.ones((size, size)), np.full((size, size), size**-2.0))]
    if settings.region:
        apertures = read_apertures(settings.region, saved.wcs, size, saved.beam)
    peaks = np.concatenate(
        [
            _peaks(saved.beam.blur(saved.maps[start : start + _BLOCK].astype(float)), apertures)
            for start in range(0, len(saved.maps), _BLOCK)
        ]
    )
    regions = [_measured(saved, *each, settings) for each in zip(apertures, peaks.T, strict=True)]
    return Measurement(saved, regions, settings)


def _peaks(blurred: np.ndarray, apertures: list[Aperture]) -> np.ndarray:
    """(sample, aperture)"""
    inside = (each.shape > each.shape.max() / 2 for each in apertures)
    return np.stack([blurred[:, mask].max(1) for mask in inside], 1)


def _measured(
    saved: SavedImage, aperture: Aperture, peaks: np.ndarray, settings: MeasureOptions
) -> Measured:
    spectra = aperture.flux(saved.samples) if isinstance(saved, SavedCube) else None
    found = Measured(
        aperture, aperture.flux(saved.maps), peaks, _by_the_data(saved, aperture), spectra
    )
    if aperture.is_point or not found.is_detected:
        return found
    angles, rows = (settings.inclination, settings.position_angle or 0.0), []
    for image in (aperture.weights * each for each in saved.maps):
        rows.append(
            [*centroid(image, saved.sky), *enclosing_radii(image, saved.sky, SHARES, *angles)]
        )
    return found._replace(shapes_rad=np.array(rows))


def _by_the_data(saved: SavedImage, aperture: Aperture) -> DataFlux | None:
    if not (saved.folder / "dirty_beam.fits").exists():
        return None
    beams = saved.sensitivity, saved.dirty_beam
    if not isinstance(saved, SavedCube):
        return flux_by_the_data(aperture, saved.residual / saved.noise_jy, *beams)
    # The sensitivity is that of the deepest channel.
    noise_jy, summed = saved.spectrum["noise_jy"].value, saved.summed
    deepest, noise_jy = np.nanmin(noise_jy), np.where(summed, noise_jy, 0)
    found = flux_by_the_data(aperture, saved.residual[summed].sum(0) / deepest, *beams)
    lags = np.r_[1, saved.summary()["channel_correlation"], np.zeros(len(summed))][: len(summed)]
    factor = math.sqrt(noise_jy @ linalg.matmul_toeplitz(lags, noise_jy)) / deepest
    return DataFlux(found.excess_jy * saved.width_kms, found.noise_jy * factor * saved.width_kms)
