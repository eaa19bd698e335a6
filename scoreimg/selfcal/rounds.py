"""Image and solve for gains, round after round, until the two agree.

Solving for each in turn would lock the first image's errors into the gains. So every image is
drawn with the gains marginalised about their latest values, and can move them.
"""

import copy
import logging
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from scoreimg.instrument.field import Field
from scoreimg.instrument.gain_terms import AMPLITUDE, BASELINE, EXECUTION, PHASE
from scoreimg.instrument.model import Instrument
from scoreimg.instrument.points import inner
from scoreimg.planning.grid import coarsest_pixel
from scoreimg.planning.noise import Measured, described, measure_noise, refitted
from scoreimg.planning.observation import Observation
from scoreimg.planning.reduction import averaged
from scoreimg.planning.sources import refitted_to
from scoreimg.planning.spectrum import Lever
from scoreimg.posterior.drafts import drafts
from scoreimg.posterior.quadratic import Quadratic, band_count
from scoreimg.posterior.retouching import retouched
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.posterior.solver import Systems
from scoreimg.posterior.sources import recentred, with_unknowns
from scoreimg.priors.prior import LearnedPrior
from scoreimg.selfcal.alignment import offsets_of
from scoreimg.selfcal.condenser import Condenser
from scoreimg.selfcal.gauge import Gauge
from scoreimg.selfcal.modes import ModeSearch
from scoreimg.selfcal.samples import GainSamples
from scoreimg.selfcal.solver import GainSolver
from scoreimg.selfcal.widths import WIDEST
from scoreimg.visibilities.table import Visibilities

log = logging.getLogger(__name__)

_MOST_ROUNDS = 10
_DRAFTS = 2  # a round
_DEEP = 300.0  # the brightest pixel over the noise
_ROUGH_PHASE = 0.2  # radians; while a round moves the phases by more, amplitudes wait
_FIRST_REPLAN, _MOST_REPLANS = 2, 3  # after this round, and then whenever the gains settle
_WORTH_REPLANNING = 0.005  # the rms change of the log gains
_NEGLECTED_CHI2 = 10.0
_SETTLED_NOISE, _SETTLED_WIDTH = 0.97, 1.25  # the least and the most that a round may scale them by
_TAU = 0.1  # of the peak: how free the sky is taken to be, in choosing the modes
_LEAST_FREEDOM = 10.0
"""Of τ²H. Faint emission is smooth, and far freer on short baselines than its peak suggests."""


class SelfCalibration:
    """The state of the rounds. `field` and `instrument` are always the latest."""

    def __init__(
        self, observation: Observation, field: Field, instrument: Instrument, image: np.ndarray
    ) -> None:
        """`image` is a first one, to judge outliers by."""
        self.observation, self.field, self.instrument = observation, field, instrument
        schedule = observation.schedule
        condenser = Condenser(field, schedule)
        for rows in averaged(observation.chunks(), field, instrument.noise, Counter()):
            condenser.add(rows)
        rows = condenser.table()
        self.solver = GainSolver(rows, schedule)
        self.search = ModeSearch(self.solver)
        self.rounds = 0
        self._adopt(image[None])
        self.solver.weigh(instrument.noise, self.models[0])
        if schedule.executions > 1:
            rows = instrument.of_image(field, self.solver.calibrated)
            execution = schedule.execution[schedule.intervals(rows)]
            self.solver.shift(offsets_of(rows, execution, field.sky))
            self.solver.pin()

    @property
    def needed(self) -> bool:
        """Whether any gain is free."""
        found = self.solver.gains.widths[:, :EXECUTION].any()
        return bool(found) or self.observation.schedule.executions > 1

    def run(self, prior: LearnedPrior, replan: Callable[[Instrument], Field]) -> None:
        """`replan` chooses the field anew, as calibration brings faint emission out."""
        planned, replans = np.zeros_like(self.solver.log), 0
        while self.rounds < _MOST_ROUNDS:
            settled = self.round(prior)
            if not self.needed:
                return
            due = (settled or self.rounds == _FIRST_REPLAN) and replans < _MOST_REPLANS
            if due and self._moved(planned)[0] > _WORTH_REPLANNING:
                field, planned, replans = replan(self.instrument), self.solver.log, replans + 1
                settled &= field.resembles(self.field)
                if field.sky != self.field.sky or field.sources or self.field.sources:
                    self.field = field
            if settled:
                return

    def measured(self) -> Measured:
        """The noise that is left. A free image says whether any excess is the drafts' own."""
        if self._drafted_on.has_grid_of(self.field):
            image = self.drafts.mean(0)
            noise = described(self.observation, self.field, self.instrument, image, 2.0)
            if noise.thermal == 1:
                return Measured(noise, image)
        return measure_noise(self.observation, self.field, self.instrument)

    def settle(self, instrument: Instrument) -> Instrument:
        """Solve once more, with the noise that was measured at last."""
        self.solver.weigh(instrument.noise, self.models.mean(0))
        self.solver.solve(self.models, {})
        self._pin()
        self.instrument = replace(instrument, gains=self.solver.gains)
        return self.instrument

    def marginalised(
        self,
        quadratic: Quadratic,
        peak_jy: float,
        rows: Visibilities,
        smearing: np.ndarray,
        lever: Lever | None = None,
    ) -> Quadratic:
        """With the gains free about their present values. `rows` are the quadratic's, condensed.

        With a `lever`, the spectral index is free too.
        """
        field, (own, model) = self.field, self._about_the_image()
        # In units of the peak, which float32 can hold.
        systems = Systems(quadratic, torch.device("cpu"), flux=peak_jy)
        system = systems.at(max(_TAU**2, _LEAST_FREEDOM / systems.largest), math.inf)
        own = replace(own, weight=own.weight * peak_jy**2)
        self.search.step(own, model / peak_jy, field.sky, system)
        model = Instrument().ideal(self._drafted_on, self.drafts.mean(0), rows) * self._taken(rows)
        model /= field.response(rows)
        kinds = [self.search.unknowns(rows, model)] if len(self.search.shares) else []
        kinds += [lever.unknown(rows, model)] if lever else []
        left = rows.vis + field.outside(rows) - model
        return with_unknowns(quadratic, field, rows, left, smearing, kinds)

    def gauge(self) -> Gauge:
        """What the samples of `marginalised` must go through."""
        return Gauge.of(self.solver, *self._about_the_image(), self.field.sky)

    def samples(self, field: Field, images: np.ndarray) -> GainSamples:
        """Of the gains, given samples of the sky as the dishes see it."""
        models = (self.instrument.ideal(field, image, self.solver.rows) for image in images)
        steps = np.hstack([self.solver.steps(self.models.mean(0), each[None]) for each in models])
        return GainSamples.drawn(self.solver, self.solver.gains.values[:, None] + steps)

    def round(self, prior: LearnedPrior) -> bool:
        """Whether it changed so little that no other is needed."""
        solver, noise = self.solver, self.instrument.noise
        before, totals = solver.log, solver.gains.totals
        self._adopt(self._drafted(prior))
        kinds = [kind for kind in solver.kinds if kind != BASELINE or totals[1].any()]
        self._solve({PHASE: kinds} | ({AMPLITUDE: kinds} if self.rounds else {}))
        # Gains and noise each depend on the other, so both are solved again.
        moved, neglected = self._moved(before)
        late = self.rounds or moved < _ROUGH_PHASE
        self._solve({PHASE: kinds} | ({AMPLITUDE: kinds} if late else {}))
        solver.weigh(self.instrument.noise, self.models.mean(0))
        if neglected < _NEGLECTED_CHI2 and BASELINE in set(solver.kinds) - set(kinds):
            self._admit_baselines()
        self._pin()
        self._refit_sources()
        self.rounds += 1
        moved, neglected = self._moved(before)
        log.debug(
            "Round %d moved the gains by %.3f, with %d modes; the noise is %.3f; widths:\n%s",
            *(self.rounds, moved, len(self.search.shares), self.instrument.noise.scale),
            solver.gains.widths.round(3),
        )
        grown = solver.gains.totals > _SETTLED_WIDTH * totals
        steady = self.instrument.noise.scale > _SETTLED_NOISE * noise.scale and not grown.any()
        return self.rounds > 1 and steady and neglected < _NEGLECTED_CHI2

    def _admit_baselines(self) -> None:
        """A baseline's term can fit any sky, so no retouching of the drafts may replace it."""
        solver = self.solver
        widths = solver.baseline_widths(self.models)
        if not widths.any():
            return
        trial, image = copy.copy(solver), self.drafts.mean(0)
        for _ in range(2):
            rows = self.instrument.of_image(self.field, trial.calibrated)
            image = retouched(image, Quadratic.of([rows], self.field.sky))
            free = self.instrument.ideal(self.field, image[None], solver.rows)
            trial.solve(free, {})
        if trial.baseline_widths(free).any():
            # The drafts took much of those errors for sky, so they make the widths too narrow.
            solver.widen(BASELINE, np.minimum(2 * widths, WIDEST[BASELINE]))
            solver.solve(self.models, {})

    def _refit_sources(self) -> None:
        if not (field := self.field).sources:
            return
        rows = self.solver.calibrated
        image = self.instrument.ideal(replace(field, sources=()), self.drafts.mean(0), rows)
        rows = self.instrument.monochromatic(
            replace(rows, vis=rows.vis - image * self._taken(rows))
        )
        rows = rows.centred_on(self.observation.preview.target)
        self.field = replace(field, sources=refitted_to(rows, field.sources, coarsest_pixel(rows)))

    def _adopt(self, images: np.ndarray) -> None:
        self.drafts, self._drafted_on, self._pinned = images, self.field, np.zeros(3, complex)
        self.models = self.instrument.ideal(self.field, images, self.solver.rows)
        """The drafts' visibilities, kept in step with the pins."""

    def _drafted(self, prior: LearnedPrior) -> np.ndarray:
        sky = self.field.sky
        rows = self.instrument.of_image(self.field, self.solver.calibrated)
        quadratic = Quadratic.of([rows], sky)
        peak_jy = ridge_estimate(quadratic).peak
        if self.rounds:
            quadratic = self.marginalised(quadratic, peak_jy, rows, np.zeros(band_count(sky)))
        # Wide steps miss very deep data, and the gains would be bent to make up for it.
        deep = peak_jy * quadratic.total_weight**0.5 > _DEEP and self.rounds > 1
        first = _DRAFTS * self.rounds
        images = drafts(quadratic, peak_jy, prior, range(first, first + _DRAFTS), deep)
        if quadratic.nuisance and inner(self.field):
            self.field, images = recentred(self.field, quadratic.nuisance, images)
        return images

    def _about_the_image(self) -> tuple[Visibilities, np.ndarray]:
        """The solver's rows as a measurement of the image, and the whole sky's model of them."""
        rows = self.solver.calibrated
        model = self.models.mean(0) / self.instrument.coupling(self.field, rows)
        return self.instrument.of_image(self.field, rows), model

    def _pin(self) -> None:
        self.models /= self._taken(self.solver.rows)
        self._pinned += self.solver.pin()
        self.models *= self._taken(self.solver.rows)

    def _taken(self, rows: Visibilities) -> np.ndarray:
        """The scale and shift that the drafts lack, having been drawn before the last pinning."""
        return np.exp(np.hstack(self.solver.gains.terms.patterns(rows)) @ self._pinned)

    def _solve(self, learned: dict[int, list[int]]) -> None:
        self.solver.weigh(self.instrument.noise, self.models.mean(0))
        self.solver.solve(self.models, learned)
        instrument = replace(self.instrument, gains=self.solver.gains)
        noise = refitted(self.observation, self.field, instrument, self.drafts, 2.0)[0]
        self.instrument = replace(instrument, noise=noise)

    def _moved(self, before: np.ndarray) -> tuple[float, float]:
        """The rms change of the log gains, and the χ² that a model linear in it leaves out."""
        depth = self.solver.weight * np.abs(self.models.mean(0)) ** 2 + 1e-300
        squares = np.abs(self.solver.log - before) ** 2
        return math.sqrt(np.average(squares, weights=depth)), float(depth @ squares**2) / 4
