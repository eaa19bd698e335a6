"""From data to a model of them: the field, the noise and the gains."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.instrument.field import Field
from scoreimg.instrument.model import Instrument
from scoreimg.options.imaging import PlanOptions
from scoreimg.pipelines.problem import Problem
from scoreimg.planning.grid import choose_field, mosaic_field, scope_of
from scoreimg.planning.lookout import Lookout
from scoreimg.planning.noise import Measured, measure_noise, overridden
from scoreimg.planning.observation import Observation
from scoreimg.planning.overflow import overflows, widened
from scoreimg.planning.points import with_points
from scoreimg.planning.reduction import exact_rows
from scoreimg.planning.spectrum import Lever, fitted_index
from scoreimg.planning.survey import survey, with_core
from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.posterior.sources import with_unknowns
from scoreimg.priors.prior import LearnedPrior
from scoreimg.products.plan import Plan
from scoreimg.runtime.memory import check_memory
from scoreimg.selfcal.condenser import Condenser
from scoreimg.selfcal.rough import resurveyed
from scoreimg.selfcal.rounds import SelfCalibration
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import observed

_BYTES_A_PIXEL = 2600
_MOST_PASSES = 4


def pose(
    observation: Observation,
    options: PlanOptions,
    prior: LearnedPrior,
    known: Field | None = None,
    released: bool = False,
) -> Problem:
    """`known` is a field that need not be chosen. `prior` serves only for drafts.

    A `released` model is that of stored runs and of the paper: it seeks no points, and no index.
    """
    if options.spectral_index and observation.preview.frequency_hz is None:
        raise ScoreimgError("--spectral-index needs data that give each row's frequency")
    return _Planner(observation, options, prior, known, released).problem()


class _Planner:
    """`field`, `instrument` and `image` are always the latest."""

    def __init__(
        self,
        observation: Observation,
        options: PlanOptions,
        prior: LearnedPrior,
        known: Field | None,
        released: bool,
    ) -> None:
        self.observation, self.options, self.prior, self.known = observation, options, prior, known
        self.modelled = options.gains == "auto" and observation.has_gains
        self.seeks_points = not (released or known)
        self.scope = scope_of(observation.screened, observation.beam, options)
        self.notes, self.plain, self.counts = list[str](), True, Counter[str]()
        self.instrument = Instrument(
            observation.frequency_hz, options.spectral_index or 0.0, observation.claimed
        )
        self.field, self.selfcal = self._field_for(self.instrument), None
        self._adopt(measure_noise(observation, self.field, self.instrument))
        self.lever: Lever | None = None
        if options.spectral_index is None and self.image is not None and not released:
            self._fit_index()
        if self.modelled and self.image is not None:
            self.selfcal = self._calibrated(self.image)

    def problem(self) -> Problem:
        for passes in range(1, 1 + _MOST_PASSES):
            self._settle()
            lookout = None if self.known else Lookout(self.field, self.scope, self.image)
            quadratic, peak_jy, condenser = self._pass(lookout)
            beyond, better = lookout.outlook(quadratic, peak_jy) if lookout else (None, None)
            if not better and self.seeks_points and condenser and self.image is not None:
                better = with_points(self.field, condenser.table(), self.prior)
                self.seeks_points, self.plain = False, self.plain and not better
            if not better or passes == _MOST_PASSES:
                break
            self._take(better)
        if self.options.total_flux:
            gain = self.observation.beam.correction(self.field)
            quadratic = quadratic.with_total(gain, *self.options.total_flux)
        if condenser and (self.selfcal or self.field.sources or self.lever):
            quadratic = self._marginalised(quadratic, peak_jy, condenser)
        plan = Plan(
            self.observation,
            self.field,
            self.instrument,
            self.counts,
            quadratic.total_weight**-0.5,
            quadratic.diagonal.rsqrt().numpy(),
            self.options.flux_scale or peak_jy,
            self.notes + self._remarks(),
            self.plain,
        )
        gauge = self.selfcal.gauge() if self.selfcal else None
        return Problem(plan, quadratic, self.selfcal, self._rows, gauge, beyond, self.lever)

    def _field_for(self, instrument: Instrument) -> Field:
        if self.known:
            return self.known
        observation = self.observation
        rows = instrument.monochromatic(instrument.calibrated(observation.screened))
        rows = rows[observation.credit == 1]
        scope = scope_of(rows, observation.beam, self.options)
        if rows.in_mosaic:
            field, self.notes = mosaic_field(rows, observation.beam, scope, self.options)
            self.plain = False
            return field
        found = survey(rows, scope)
        if self.modelled and not instrument.gains:
            found = resurveyed(rows, found, scope, observation.schedule)
        if self.seeks_points:
            found = with_core(found, rows, scope)
        while True:
            field, self.notes = choose_field(rows, found, scope, self.options)
            check_memory(_BYTES_A_PIXEL * field.sky.size**2, "choose a smaller --size")
            wider = widened(found, field, observation.beam, scope)
            if not (wider and overflows(Instrument().of_image(field, rows), field.sky, self.prior)):
                self.plain = found.plain
                return field
            found = wider

    def _fit_index(self) -> None:
        observation, lever = self.observation, Lever.of(self.observation, self.modelled)
        if lever and (
            fit := fitted_index(observation, self.field, self.instrument, lever, self.prior)
        ):
            self.lever, self.plain = lever, False
            self.instrument = replace(self.instrument, spectral_index=fit[0])
            self.drafted = partial(Instrument().ideal, self.field, fit[1])
            self._adopt(measure_noise(observation, self.field, self.instrument))

    def _calibrated(self, image: np.ndarray) -> SelfCalibration | None:
        selfcal = SelfCalibration(self.observation, self.field, self.instrument, image)
        selfcal.run(self.prior, self._field_for)
        if selfcal.needed or not selfcal.field.has_grid_of(self.field):
            self.field, self.plain = selfcal.field, False
            self._adopt(selfcal.measured())
        return selfcal if selfcal.needed else None

    def _take(self, field: Field) -> None:
        """The same grid, with sources that were missed."""
        if self.selfcal:
            self.selfcal.field = field
            self.selfcal.round(self.prior)
            self.field = self.selfcal.field
            self._adopt(self.selfcal.measured())
        else:
            self.field, claimed = field, replace(self.instrument, noise=self.observation.claimed)
            self._adopt(measure_noise(self.observation, field, claimed))

    def _adopt(self, measured: Measured) -> None:
        self.instrument, self.image = replace(self.instrument, noise=measured.noise), measured.image

    def _settle(self) -> None:
        if scale := self.options.noise_scale:
            self.instrument = replace(
                self.instrument, noise=overridden(self.instrument.noise, scale)
            )
        if self.selfcal:
            self.instrument = self.selfcal.settle(self.instrument)

    def _rows(
        self, counts: Counter[str] | None = None, lookout: Lookout | None = None
    ) -> Iterator[Visibilities]:
        chunks, counts = self.observation.chunks(), Counter() if counts is None else counts
        watch = lookout.add if lookout else None
        return exact_rows(chunks, self.field, self.instrument, self.image, counts, watch)

    def _pass(self, lookout: Lookout | None) -> tuple[Quadratic, float, Condenser | None]:
        """Over all the data. Gives the likelihood, the sky's peak, and rows for any unknowns."""
        self.counts, condenser = Counter(), None
        rows = self._rows(self.counts, lookout)
        if self.selfcal or self.field.sources or self.seeks_points or self.lever:
            condenser = Condenser(self.field, self.observation.schedule)
            rows = map(condenser.add, rows)
        quadratic = Quadratic.of(rows, self.field.sky)
        return quadratic, ridge_estimate(quadratic).peak, condenser

    def _marginalised(
        self, quadratic: Quadratic, peak_jy: float, condenser: Condenser
    ) -> Quadratic:
        rows, smearing = condenser.table(), condenser.smearing()
        if self.selfcal:
            return self.selfcal.marginalised(quadratic, peak_jy, rows, smearing, self.lever)
        model = 0 if self.image is None else observed(self.image, self.field.sky, rows)
        others = []
        if self.lever:  # The free image would bring its noise into the index's column.
            others.append(self.lever.unknown(rows, self.drafted(rows) / self.field.response(rows)))
        return with_unknowns(quadratic, self.field, rows, rows.vis - model, smearing, others)

    def _remarks(self) -> list[str]:
        if self.image is None and not self.options.noise_scale:
            return [
                "There are too few visibilities to measure their noise, so the error bars trust "
                "the weights and the calibration. Pass --noise-scale if you know better."
            ]
        if self.modelled and self.image is not None and not self.selfcal:
            return ["No calibration errors stand out from the noise."]
        return []
