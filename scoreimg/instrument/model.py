"""The one forward model:

    data = gains × spectrum × smearing × (Fourier(image) + sources outside it) + noise

The image is the sky as the dishes see it, which keeps the noise flat across the field.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from scoreimg.instrument.field import Field
from scoreimg.instrument.gains import Gains
from scoreimg.instrument.noise import NoiseModel
from scoreimg.visibilities.table import Visibilities, rows_over
from scoreimg.visibilities.transform import observed


@dataclass(frozen=True, eq=False)
class Instrument:
    frequency_hz: float | None = None
    """Of the image."""
    spectral_index: float = 0.0
    noise: NoiseModel = field(default_factory=NoiseModel)
    gains: Gains | None = None

    def ideal(self, field: Field, images: np.ndarray, rows: Visibilities) -> np.ndarray:
        """What perfect antennas would store in `rows`, for one image or a stack of them."""
        return self.coupling(field, rows) * (
            observed(images, field.sky, rows) + field.outside(rows)
        )

    def coupling(self, field: Field, rows: Visibilities) -> np.ndarray | float:
        """What multiplies the sky's Fourier transform about the image's centre."""
        return self._spectrum(rows) * field.response(rows) * np.conj(rows.turn_to(field.centre))

    def predict(self, field: Field, image: np.ndarray, rows: Visibilities) -> np.ndarray:
        """What these antennas would store, but for the noise."""
        return self.expected(field, image[None], rows)[0]

    def expected(
        self, field: Field, images: np.ndarray, rows: Visibilities
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean of `predict` over a stack of images, and its variance with the gains'."""
        ideal = self.ideal(field, images, rows)
        mean, variance = ideal.mean(0), ideal.var(0)
        if not self.gains:
            return mean, variance
        log, unknown = self.gains.log(rows)
        variance += np.abs(mean) ** 2 * (unknown.real + unknown.imag)
        return mean * np.exp(log), variance * np.exp(2 * log.real)

    def calibrated(self, rows: Visibilities) -> Visibilities:
        """Rows that are as likely under `ideal` as these are under `predict`."""
        return self.gains.removed_from(rows) if self.gains else rows

    def monochromatic(self, rows: Visibilities) -> Visibilities:
        """Calibrated rows, as a measurement of the whole sky's Fourier transform."""
        return rows_over(rows, self._spectrum(rows))

    def of_image(self, field: Field, rows: Visibilities) -> Visibilities:
        """Calibrated rows, as a measurement of the image's Fourier transform alone."""
        rows = rows_over(rows, self._spectrum(rows) * field.response(rows))
        rows = rows.centred_on(field.centre)
        return replace(rows, vis=rows.vis - field.outside(rows))

    def _spectrum(self, rows: Visibilities) -> np.ndarray | float:
        if not self.spectral_index or rows.frequency_hz is None or self.frequency_hz is None:
            return 1.0
        return (rows.frequency_hz / self.frequency_hz) ** self.spectral_index


class Model(NamedTuple):
    instrument: Instrument
    field: Field
    image: np.ndarray
    """As the dishes see it, without the field's sources."""

    def on(self, other: Field) -> np.ndarray:
        """Roughly, the image and the sources on another grid."""
        sky, sources = self.field.sky, self.field.sources
        pixels = np.stack(np.meshgrid(sky.east_rad, sky.north_rad), -1).reshape(-1, 2)
        places = np.vstack([pixels + self.field.offset, *(x.centroid for x in sources)])
        fluxes = np.r_[self.image.ravel(), [x.flux_jy for x in sources]].clip(0)
        edges = np.arange(other.sky.size + 1) - 0.5
        rows, columns = other.sky.pixel_at(*(places - other.offset).T)
        image = np.histogram2d(rows, columns, [edges] * 2, weights=fluxes)[0]
        return ndimage.gaussian_filter(image, 0.6 * max(1, sky.pixel_rad / other.sky.pixel_rad))
