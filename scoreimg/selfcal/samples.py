"""Posterior samples of the gains, and what they say of each execution and antenna."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreimg.instrument.gain_terms import EXECUTION, GainTerms
from scoreimg.selfcal.solver import LEAST_WIDTHS, GainSolver

DRAWS = 32


@dataclass(frozen=True, eq=False)
class GainSamples:
    terms: GainTerms
    values: np.ndarray
    """(term, draw). The first draws go with the first images, in turn."""
    scales: np.ndarray
    """(execution, draw): how much brighter the sky is in it than in the images."""
    offsets_rad: np.ndarray
    """(execution, East and North, draw): how far the sky lies in it from that of the images."""
    overall: np.ndarray
    """The errors of the mean log amplitude, and of the mean position East and North in radians."""

    @classmethod
    def drawn(cls, solver: GainSolver, best: np.ndarray) -> Self:
        """Given the best gains (term, image) for each image."""
        gains, rows, terms = solver.gains, solver.rows, solver.gains.terms
        values = best[:, np.arange(DRAWS) % best.shape[1]]
        values += solver.errors(DRAWS, np.random.default_rng(2))
        execution = terms.schedule.execution[terms.schedule.intervals(rows)]
        means = [
            [
                design.means(rows.weight * (execution == each)).T @ part
                for design, part in zip(solver.designs, (values.real, values.imag), strict=True)
            ]
            for each in range(terms.schedule.executions)
        ]
        scales, offsets = (np.array(each) for each in zip(*means, strict=True))
        overall = []
        for design, widths, least in zip(solver.designs, gains.widths, LEAST_WIDTHS, strict=True):
            # What is assumed of each execution may be common to them all, and not average down.
            variances = widths[terms.kind] ** 2 - least**2 * (terms.kind == EXECUTION)
            overall += np.sqrt(least**2 + variances @ design.pins**2).tolist()
        units = np.array([1, terms.offset_rad, terms.offset_rad])
        return cls(
            terms,
            values,
            np.exp(scales[:, 0]),
            offsets * terms.offset_rad,
            units * np.array(overall),
        )

    def by_antenna(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The interval and station of each gain, and its logarithm (gain, draw).

        An interval's phases have a mean of zero. Windows, baselines and executions add their own.
        """
        interval, station = np.divmod(self.terms.slots[0], max(1, len(self.terms.stations)))
        log = self.terms.sums[: len(interval)] @ self.values
        for each in np.unique(interval):
            log[interval == each] -= 1j * log[interval == each].imag.mean(0)
        return interval, station, log
