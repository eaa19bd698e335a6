"""Fit one spectral index for the whole field, as an unknown beside the image."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.schedule import Schedule
from scoreimg.planning.observation import Observation
from scoreimg.posterior.drafts import drafts
from scoreimg.posterior.linearised import Unknowns
from scoreimg.posterior.quadratic import Quadratic, band_count
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.posterior.sources import changes_before_sources, with_unknowns
from scoreimg.priors.prior import LearnedPrior
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import observed

_PRIOR_WIDTH = 5.0
_LOOSEST = 0.7  # the error, given the sky, of an index that is worth fitting
_MOST_ROUNDS, _DRAFTS = 4, 2
_NEGLECTED_CHI2 = 10.0
_WINDOW_ERROR = 0.01  # of the amplitudes between ALMA's windows: Francis et al. 2020 found 0.8%


@dataclass(frozen=True, eq=False)
class Lever:
    """How much each row's log amplitude grows with the index."""

    schedule: Schedule
    means: np.ndarray
    """Each execution's log frequency. One that has a flux scale of its own tells only its slope."""

    @classmethod
    def of(cls, observation: Observation, with_scales: bool) -> Self | None:
        rows, schedule = observation.screened, observation.schedule
        if rows.frequency_hz is None or not np.ptp(rows.frequency_hz):
            return None
        execution = schedule.execution[schedule.intervals(rows)] * with_scales
        sums = (np.bincount(execution, rows.weight * x) for x in (np.log(rows.frequency_hz), 1))
        return cls(schedule, np.broadcast_to(np.divide(*sums), schedule.executions))

    def __call__(self, rows: Visibilities) -> np.ndarray:
        assert rows.frequency_hz is not None
        execution = self.schedule.execution[self.schedule.intervals(rows)]
        return np.log(rows.frequency_hz) - self.means[execution]

    def unknown(self, rows: Visibilities, model: np.ndarray) -> Unknowns:
        """The index's change, for rows whose whole sky has this model."""
        slope = self(rows) * model
        return Unknowns(
            np.ones((1, 1), complex),
            lambda columns, some: slope[some, None] * columns,
            np.array([[_PRIOR_WIDTH**-2, 0]]),
            np.ones(1),
        )

    def response(self, rows: Visibilities, model: np.ndarray) -> np.ndarray:
        """What an error in each row's log amplitude does to the index."""
        depth, lever = rows.weight * np.abs(model) ** 2, self(rows)
        return depth * lever / (depth @ lever**2 + 1e-300)


def fitted_index(
    observation: Observation,
    field: Field,
    instrument: Instrument,
    lever: Lever,
    prior: LearnedPrior,
) -> tuple[float, np.ndarray] | None:
    """The index, and an image that goes with it; None where the band says too little."""
    stored = instrument.noise.applied_to(observation.preview)
    stored = replace(stored, weight=stored.weight * observation.credit)
    sky, image, index = field.sky, None, 0.0
    for rounds in range(_MOST_ROUNDS):
        rows = replace(instrument, spectral_index=index).of_image(field, stored)
        quadratic = Quadratic.of([rows], sky)
        rough, peak_jy = ridge_estimate(quadratic)
        seen = observed(rough if image is None else image, sky, rows)
        model = seen + field.outside(rows)
        depth = rows.weight * np.abs(model * lever(rows)) ** 2
        if depth.sum() / observation.share < _LOOSEST**-2:
            return None
        unknowns = [lever.unknown(rows, model)]
        unsmeared = np.zeros(band_count(sky))
        quadratic = with_unknowns(quadratic, field, rows, rows.vis - seen, unsmeared, unknowns)
        images = drafts(quadratic, peak_jy, prior, range(_DRAFTS * rounds, _DRAFTS * (rounds + 1)))
        step = float(changes_before_sources(quadratic, field, images)[0].mean())
        image, index = images.mean(0), index + step
        if step**4 * (depth @ lever(rows) ** 2) / 4 < _NEGLECTED_CHI2 and rounds:
            break
    assert image is not None
    return index, image


def calibration_error(rows: Visibilities, response: np.ndarray, window_error: float) -> float:
    """Of the index, from amplitudes that differ among windows by at least the usual error."""
    by_window = np.bincount(np.unique(rows.windows, return_inverse=True)[1], response)
    return max(window_error, _WINDOW_ERROR) * math.hypot(*by_window)
