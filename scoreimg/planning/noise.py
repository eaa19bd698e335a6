"""The true noise: the scatter about an image that is free to fit all it can."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.noise import OUTLIER_CHI2, NoiseModel
from scoreimg.planning.free_fit import free_fit
from scoreimg.planning.neighbours import correlation_factors, thermal_share
from scoreimg.planning.observation import Observation
from scoreimg.visibilities.table import Visibilities

_LEAST_SPARE_DATA = 40
_MOST_FITS = 4
_WASTE = 1.5  # The fit is repeated if its weights raised the image's variance by this factor.


class Measured(NamedTuple):
    noise: NoiseModel
    image: np.ndarray | None
    """The free image; None where it can fit nearly every datum, so that nothing was measured."""


def measure_noise(observation: Observation, field: Field, instrument: Instrument) -> Measured:
    """Start from the instrument's noise, and weigh the rows anew until the fit is efficient."""
    rows = observation.screened
    claimed = instrument.of_image(field, instrument.calibrated(rows))
    variance = _variance(instrument.noise, rows) / observation.credit
    for _ in range(_MOST_FITS):
        image, spare = free_fit(replace(claimed, weight=claimed.weight / variance), field.sky)
        if spare.sum() < _LEAST_SPARE_DATA:
            return Measured(observation.claimed, None)
        noise, model = refitted(observation, field, instrument, image[None], spare)
        used, variance = variance, _variance(noise, rows)
        variance /= noise.trust(replace(rows, weight=rows.weight / variance), model)
        if np.sum(variance / used**2) * np.sum(1 / variance) < _WASTE * np.sum(1 / used) ** 2:
            break
    return Measured(
        described(observation, field, replace(instrument, noise=noise), image, spare), image
    )


def refitted(
    observation: Observation,
    field: Field,
    instrument: Instrument,
    images: np.ndarray,
    spare: np.ndarray | float,
) -> tuple[NoiseModel, np.ndarray]:
    """From the scatter about some images; and their mean's visibilities for the screened rows.

    `spare` is the χ² that they would leave in each row if its weight were right.
    """
    rows = observation.screened
    model, unknown = instrument.expected(field, images, rows)
    misfit = rows.weight * (np.abs(rows.vis - model) ** 2 + unknown)
    spare = np.broadcast_to(spare, len(rows))
    return observation.scatter.fitted(instrument.noise, misfit, spare), model


def described(
    observation: Observation,
    field: Field,
    instrument: Instrument,
    image: np.ndarray,
    spare: np.ndarray | float,
) -> NoiseModel:
    """The instrument's noise, with its thermal share and its correlation between channels."""
    noise, rows = instrument.noise, observation.screened
    model, unknown = instrument.expected(field, image[None], rows)
    # Calibration errors go with baseline length, so that factor must not pass for thermal.
    weight = rows.weight / _variance(noise, rows) * noise.length_factor(rows) ** 2
    # The gains, like the image, have absorbed some of the noise.
    spare = np.maximum(spare - weight * unknown, spare / 2)
    thermal = thermal_share(replace(rows, vis=rows.vis - model, weight=weight), model, spare)
    spectra = noise.mended(observation.spectra)
    left = spectra.vis - instrument.predict(field, image, spectra)
    weight = spectra.weight / noise.variance(spectra)
    correlated = correlation_factors(replace(spectra, vis=left, weight=weight))
    return replace(noise, thermal=thermal, correlated=correlated)


def overridden(measured: NoiseModel, scale: float) -> NoiseModel:
    """With the user's scale for every row. Outliers still stand out from the measured scatter."""
    widest = measured.scale * max(measured.by_baseline.values(), default=1)
    return NoiseModel(
        scale,
        correlated=measured.correlated,
        ceilings=measured.ceilings,
        outlier_chi2=OUTLIER_CHI2 * max(1, widest / scale) ** 2,
    )


def _variance(noise: NoiseModel, rows: Visibilities) -> np.ndarray:
    """Of each screened row alone, over what its weight says."""
    return noise.variance(rows) * rows.weight / noise.mended(rows).weight
