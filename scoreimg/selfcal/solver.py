"""The most probable gains, and the widths of their priors, given models of the sky."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from scoreimg.instrument.gain_terms import (
    AMPLITUDE,
    BASELINE,
    BY_WINDOW,
    EXECUTION,
    INTERVAL,
    KINDS,
    PARTS,
    PHASE,
    WINDOW,
    GainTerms,
)
from scoreimg.instrument.gains import Gains, variances, without_gains
from scoreimg.instrument.noise import NoiseModel
from scoreimg.instrument.schedule import Schedule
from scoreimg.selfcal.conditional import Conditional, Design, Information
from scoreimg.selfcal.widths import admitted, better_widths
from scoreimg.visibilities.table import Visibilities

# What is assumed of any execution: its flux scale to 10%, and its position to a tenth of the beam.
LEAST_WIDTHS = (0.1, 0.33)
_NEWTON_STEPS, _WIDTH_STEPS = 8, 5
_KEPT_DRAWS = 8


class GainSolver:
    """For one table of mended rows. Each call goes on from the last one's gains."""

    def __init__(self, rows: Visibilities, schedule: Schedule) -> None:
        self.rows, terms = rows, GainTerms(rows, schedule)
        self.designs = [
            Design(terms, slots, pattern, rows.weight)
            for slots, pattern in zip(terms.slots_of(rows), terms.patterns(rows), strict=True)
        ]
        widths = np.zeros((len(PARTS), len(KINDS)))
        widths[:, EXECUTION] = LEAST_WIDTHS
        count = len(terms.kind)
        self.gains = Gains(terms, np.zeros(count, complex), np.zeros((count, 0)), widths)
        self.log, self.variance = np.zeros((2, len(rows)), complex)
        """Of each row's gain, as `Gains.log` gives them."""
        self.conditionals: list[Conditional] = []
        self.weight = rows.weight
        self._scatter, self._count = np.zeros(len(rows)), 1
        self._rng = np.random.default_rng(0)
        several = len(terms.windows) > len(schedule.observations)
        self.kinds = [
            kind
            for kind in np.unique(terms.kind).tolist()
            if kind != EXECUTION and (several or kind not in (BY_WINDOW, WINDOW))
        ]
        """Those that the data may call for."""

    @property
    def calibrated(self) -> Visibilities:
        """The rows, with true weights and without their gains."""
        return without_gains(replace(self.rows, weight=self.weight), self.log, self.variance)

    def weigh(self, noise: NoiseModel, model: np.ndarray) -> None:
        """Take the weights from `noise`, and judge outliers against the ideal `model`."""
        rows = noise.weighed(self.rows)
        self.weight = rows.weight * noise.trust(rows, model * np.exp(self.log))

    def shift(self, offsets_rad: np.ndarray) -> None:
        """Start from these positions of the executions, (execution, 2)."""
        terms = self.gains.terms
        offsets = offsets_rad / terms.offset_rad
        values = np.zeros(len(terms.kind))
        values[terms.kind == EXECUTION] = np.pad(offsets, [(0, 0), (1, 0)]).ravel()
        self.widen(EXECUTION, np.maximum(LEAST_WIDTHS, [0, np.abs(offsets).max()]))
        self._take(1j * values)

    def solve(self, models: np.ndarray, learned: dict[int, list[int]]) -> None:
        """`models` (sample, row) are ideal. `learned` holds each part's kinds of open width."""
        model, weight = models.mean(0), self.calibrated.weight
        self.conditionals = [
            Conditional(Information(design, weight * np.abs(model) ** 2, self._rng), widths)
            for design, widths in zip(self.designs, self.gains.widths, strict=True)
        ]
        # Each sample has gains of its own, which take up part of how it differs from the others.
        own = self.times(self._solved((weight * model.conj() * (model - models)).T)).T
        self._scatter, self._count = (models + model * own).var(0), len(models)
        pulls = self.transposed(self._pulls(models))
        for part, kinds in learned.items():
            # A phase that all antennas share cancels.
            kinds = [x for x in kinds if part == AMPLITUDE or x not in (INTERVAL, WINDOW)]
            for _ in range(_WIDTH_STEPS):
                former = self.conditionals[part]
                widths = better_widths(former, _part(pulls, part), kinds, LEAST_WIDTHS[part])
                if widths is None:
                    break
                self.conditionals[part] = Conditional(former.information, widths)
        amplitude, phase = self.conditionals
        deviations = (amplitude.errors + 1j * phase.errors)[:, :_KEPT_DRAWS]
        widths = np.array([amplitude.widths, phase.widths])
        self.gains = replace(self.gains, deviations=deviations, widths=widths)
        self.variance = variances(self.times(deviations))
        kind = self.gains.terms.kind
        kept = (_part(self.gains.values, part) * (widths[part] > 0)[kind] for part in PARTS)
        self._take(_joined(*kept))
        self._climb(model)

    def baseline_widths(self, models: np.ndarray) -> np.ndarray:
        """Of each part, where the last solve left significant errors by baseline; else zero."""
        pulls = self.transposed(self._pulls(models))
        return np.array(
            [admitted(x, _part(pulls, part), BASELINE) for part, x in enumerate(self.conditionals)]
        )

    def widen(self, kind: int, widths: np.ndarray) -> None:
        """Set a kind's width for each part."""
        self.gains = replace(self.gains, widths=self.gains.widths.copy())
        self.gains.widths[:, kind] = widths

    def pin(self) -> np.ndarray:
        """Make the pinned means zero. Returns them, as the sky must take them up."""
        means = [x.pins.T @ _part(self.gains.values, part) for part, x in enumerate(self.designs)]
        values = self.gains.values.copy()
        shared = np.hstack([means[AMPLITUDE], 1j * means[PHASE]])
        own = self.gains.terms.kind == EXECUTION
        values[own] -= np.tile(shared, own.sum() // len(shared))
        self._take(values)
        return shared

    def steps(self, model: np.ndarray, models: np.ndarray) -> np.ndarray:
        """Newton's step (term, sample) to the best gains for each of `models`, near `model`."""
        rows = self.calibrated
        pulls = self.transposed((rows.weight * model.conj() * (rows.vis - models)).T)
        return self.covariance(pulls + self.constant_pull()[:, None])

    def errors(self, count: int, rng: Generator, by_signal: bool = False) -> np.ndarray:
        """(term, count): draws of what the best gains miss, given the sky."""
        return _joined(
            *(
                x.pinned(x.missed(x.information.drawn(count, rng)), by_signal)
                for x in self.conditionals
            )
        )

    def times(self, values: np.ndarray) -> np.ndarray:
        """Rθ."""
        return _joined(*(x @ _part(values, part) for part, x in enumerate(self.designs)))

    def transposed(self, rows: np.ndarray) -> np.ndarray:
        return _joined(*(x.transposed(_part(rows, part)) for part, x in enumerate(self.designs)))

    def covariance(self, pulls: np.ndarray, by_signal: bool = False) -> np.ndarray:
        """G⁻¹ for (term, column), within the pins."""
        return _joined(
            *(
                x.pinned(x.solve(_part(pulls, part)), by_signal)
                for part, x in enumerate(self.conditionals)
            )
        )

    def prior_times(self, values: np.ndarray) -> np.ndarray:
        """The prior's precision times (term, column)."""
        return _joined(
            *(x.precision[:, None] * _part(values, n) for n, x in enumerate(self.conditionals))
        )

    def constant_pull(self) -> np.ndarray:
        """What a model that is linear about the mean sky must add to its residuals' pull.

        That is the prior's, less a bias: the mean is fainter than the skies that it is the mean of,
        and would raise the amplitudes of antennas that see little.
        """
        variance = self._scatter * self._count / max(1, self._count - 1)
        bias = self.designs[AMPLITUDE].transposed(self.calibrated.weight * variance)
        return self._prior_pull(self.gains.values) - bias

    def _prior_pull(self, values: np.ndarray) -> np.ndarray:
        return -_joined(
            *(
                each.precision * each.about_mean(_part(values, part))
                for part, each in enumerate(self.conditionals)
            )
        )

    def _pulls(self, models: np.ndarray) -> np.ndarray:
        """(row, sample): on a gain of zero."""
        model, rows = models.mean(0), self.calibrated
        left = model.conj() * (rows.vis - models + model * self.log) - self._scatter
        return (rows.weight * left).T

    def _solved(self, pulls: np.ndarray, prior: np.ndarray | float = 0.0) -> np.ndarray:
        """Newton's step for the pulls of the rows (row, column), free of the pins."""
        pulled = self.transposed(pulls) + prior
        return _joined(*(x.solve(_part(pulled, part)) for part, x in enumerate(self.conditionals)))

    def _climb(self, model: np.ndarray) -> None:
        """Newton's method with one curvature, halving any step that overshoots."""
        variance = self.variance
        mean_gain = np.exp((variance.real - variance.imag) / 2)
        cross = self.weight * model.conj() * self.rows.vis * mean_gain
        power = self.weight * (np.abs(model) ** 2 + self._scatter) * np.exp(2 * variance.real)

        def state(values: np.ndarray) -> tuple[float, np.ndarray]:
            """χ² with the prior's, and each row's pull."""
            log = self.times(values)
            seen, own = cross * np.exp(log.conj()), power * np.exp(2 * log.real)
            prior = -np.vdot(values, self._prior_pull(values)).real
            return (own - 2 * seen.real).sum() + prior, seen - own

        values = self.gains.values
        cost, pulls = state(values)
        for _ in range(_NEWTON_STEPS):
            step = self._solved(pulls[:, None], self._prior_pull(values)[:, None])[:, 0]
            # A phase that turned further would fit as well, but far from where its prior allows.
            longest = np.pi / max(np.pi, np.abs(self.times(step).imag).max())
            for length in longest * 0.5 ** np.arange(8):
                with np.errstate(over="ignore", invalid="ignore"):
                    lower, pulls = state(values + length * step)
                if lower < cost:
                    break
            else:
                break
            values, gained, cost = values + length * step, cost - lower, lower
            if gained < 0.1:
                break
        self._take(values)

    def _take(self, values: np.ndarray) -> None:
        self.gains, self.log = replace(self.gains, values=values), self.times(values)


def _part(values: np.ndarray, part: int) -> np.ndarray:
    return np.ascontiguousarray(values.real if part == AMPLITUDE else values.imag)


def _joined(*parts: np.ndarray) -> np.ndarray:
    return parts[AMPLITUDE] + 1j * parts[PHASE]
